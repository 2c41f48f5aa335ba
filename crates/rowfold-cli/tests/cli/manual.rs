//! Runs the `console` examples of the README and the docs.

use crate::Shell;
use std::fs;
use std::path::Path;

#[test]
fn every_console_example_prints_what_it_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut commands = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")).chain([root.join("README.md")]) {
        let shell = Shell::new();
        std::os::unix::fs::symlink(root.join("examples"), shell.folder().join("examples")).unwrap();
        for block in fs::read_to_string(&page).unwrap().split("```console").skip(1) {
            for example in block.split("\n```").next().unwrap().split("\n$ ").skip(1) {
                let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                assert_eq!(shell.output(command).trim_end(), shown, "{}: {command}", page.display());
                commands += 1;
            }
        }
    }
    assert!(commands > 0);
}
