//! The built command, run through a shell as users run it.

mod files;
mod integers;
mod kept;
mod manual;
mod results;

use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// A folder with a few small files, and `rowfold` on the path.
struct Shell(TempDir);

impl Shell {
    fn new() -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        // a = [1 2]    wide = [1 . 2]    z = [i .]
        //     [. 3]           [. 3 .]        [. 2]
        shell.matrix("a", "real", "2 2 3\n1 1 1\n1 2 2\n2 2 3\n");
        shell.matrix("wide", "integer", "2 3 3\n1 1 1\n1 3 2\n2 2 3\n");
        shell.matrix("z", "complex", "2 2 2\n1 1 0 1\n2 2 2 0\n");
        shell
    }

    fn folder(&self) -> &Path {
        self.0.path()
    }

    fn matrix(&self, name: &str, field: &str, body: &str) {
        std::fs::write(self.folder().join(name), text(field, body)).unwrap();
    }

    fn command(&self, script: &str) -> Command {
        let bin = Path::new(env!("CARGO_BIN_EXE_rowfold")).parent().unwrap();
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.folder());
        command.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
        command
    }

    /// The exit status, standard output and standard error.
    fn run(&self, script: &str) -> (Option<i32>, String, String) {
        let output = self.command(script).output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    /// What a script that must succeed prints.
    #[track_caller]
    fn output(&self, script: &str) -> String {
        let (status, output, errors) = self.run(script);
        assert_eq!(status, Some(0), "{script}: {errors}");
        output
    }

    #[track_caller]
    fn assert_fails(&self, script: &str, status: i32, message: &str) {
        let (actual, output, errors) = self.run(script);
        assert!(
            actual == Some(status) && output.is_empty() && errors.contains(message),
            "{script}: {actual:?}, {errors}"
        );
    }
}

fn text(field: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix coordinate {field} general\n{body}")
}
