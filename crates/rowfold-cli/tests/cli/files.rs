//! Inputs and outputs of each kind.

use crate::{Shell, text};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

fn square() -> String {
    text("real", "2 2 3\n1 1 1\n1 2 8\n2 2 9\n")
}

#[test]
fn a_stream_that_is_named_twice_is_read_once() {
    let shell = Shell::new();
    assert_eq!(shell.output("gzip < a | rowfold multiply - - -o -"), square());
    assert_eq!(shell.output("cat a | rowfold multiply - /dev/stdin"), square());
    assert_eq!(shell.output("mkfifo in; cat a > in & rowfold multiply in ./in"), square());
}

#[test]
fn the_output_may_be_an_input_and_keeps_its_permissions() {
    let shell = Shell::new();
    assert_eq!(
        shell.output("chmod 640 a; rowfold multiply a a -o a; stat -c %a a; cat a"),
        format!("640\n{}", square())
    );
    assert_eq!(shell.output("umask 022; rowfold convert a -o new; stat -c %a new"), "644\n");
}

#[test]
fn links_pipes_and_devices_stay_what_they_are() {
    let shell = Shell::new();
    for script in [
        "mkdir d; ln -s ../z d/link; rowfold multiply a a -o d/link; test -L d/link; cat z",
        "ln -s fresh dangling; rowfold multiply a a -o dangling; test -L dangling; cat fresh",
        "mkfifo pipe; cat pipe & rowfold multiply a a -o pipe; wait; test -p pipe",
        "rowfold multiply a a -o c.mtx.gz; gzip -dc c.mtx.gz",
        "rowfold multiply a a -o /dev/stdout",
    ] {
        assert_eq!(shell.output(script), square(), "{script}");
    }
    let appended = shell.output("echo old > log; rowfold multiply a a -o /dev/stdout >> log; cat log");
    assert_eq!(appended, format!("old\n{}", square()));
    assert_eq!(shell.output("rowfold multiply a a -o /dev/null; test -c /dev/null"), "");
}

#[test]
fn a_bad_output_path_fails_before_the_inputs_are_opened() {
    let shell = Shell::new();
    shell.output("ln -s loop loop");
    for path in ["nowhere/c", ".", "a/c", "new/", "loop"] {
        shell.assert_fails(&format!("rowfold multiply missing missing -o {path}"), 1, &format!("rowfold: {path}: "));
    }
}

#[test]
fn a_name_that_says_another_format_is_refused_before_any_work() {
    let shell = Shell::new();
    for command in
        ["multiply missing missing", "convert missing", "sddmm missing missing missing", "generate stencil3 2"]
    {
        for name in ["c.npz", "c.csv", "c.mtx.zst"] {
            shell.assert_fails(&format!("rowfold {command} -o {name}"), 1, "but Rowfold writes Matrix Market");
        }
    }
    shell.assert_fails("rowfold multiply a a --count -o c.gz", 1, "a count is plain text");
    assert_eq!(shell.output("rowfold multiply a a --count -o c.csv; cat c.*"), "3\n");
}

#[test]
fn a_failure_leaves_the_old_output_and_nothing_else() {
    let shell = Shell::new();
    let state = || shell.output("ls -A; cat z");
    let before = state();
    shell.assert_fails("rowfold multiply wide wide -o z", 1, "product needs");
    shell.assert_fails("ulimit -f 8; trap '' XFSZ; rowfold generate stencil5 100 -o z", 1, "z: File too large");
    shell.assert_fails("rowfold convert a > /dev/full", 1, "standard output: No space");
    assert_eq!(state(), before);
}

#[test]
fn an_interrupted_write_leaves_the_old_output_and_nothing_else() {
    let shell = Shell::new();
    let state = || shell.output("ls -A; cat old.gz");
    shell.output("echo old > old.gz");
    let before = state();
    let mut child = shell.command("exec rowfold generate uniform 500000 --threads 1 -o old.gz").spawn().unwrap();
    let is_large =
        |entry: std::io::Result<std::fs::DirEntry>| entry.and_then(|e| e.metadata()).is_ok_and(|m| m.len() > 999);
    while !std::fs::read_dir(shell.folder()).unwrap().any(is_large) && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    // A shell makes its background jobs ignore SIGINT, and this test may be one, so SIGTERM follows.
    shell.run(&format!("kill -INT {0}; kill -TERM {0}", child.id()));
    assert!(child.wait().unwrap().signal().is_some());
    assert_eq!(state(), before);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let (_, output, errors) = Shell::new().run("(rowfold generate stencil5 300; echo $? >&2) | head -n 1");
    assert_eq!((output, errors.as_str()), (text("real", ""), "0\n"));
}
