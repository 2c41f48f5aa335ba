//! The built command, run through a shell as users run it.

use crate::launch::{RANK_COUNTS, command, devices};
use clap::Parser;
use rowfold_cli::placement::Placement;
use rowfold_cli::report::Stopwatch;
use std::fs;
use std::path::Path;
use tempfile::TempDir;

/// A folder with a few files, and `rowfold-mpi` on the path.
struct Shell(TempDir);

#[derive(Parser)]
struct Rowfold {
    #[command(subcommand)]
    command: rowfold_cli::commands::Command,
}

impl Shell {
    fn new() -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        shell.rowfold("generate rmat 9 --degree 8 -o ./graph.gz");
        shell.rowfold("generate uniform 512 300 -o ./tall");
        fs::write(shell.0.path().join("one"), "%%MatrixMarket matrix coordinate complex general\n1 1 1\n1 1 0 2\n")
            .unwrap();
        for (name, entries) in [("whole", "2 2 2\n1 2 -94906265\n2 2 94906265"), ("large", "2 2 1\n2 2 94906267")] {
            let text = format!("%%MatrixMarket matrix coordinate integer general\n{entries}\n");
            fs::write(shell.0.path().join(name), text).unwrap();
        }
        shell
    }

    /// Runs the code of the `rowfold` command in this process. Files are named by "./".
    fn rowfold(&self, line: &str) {
        let word = |word: &str| word.strip_prefix("./").map_or(word.into(), |name| self.0.path().join(name));
        let Rowfold { command } =
            Rowfold::try_parse_from(["rowfold"].into_iter().chain(line.split(' ')).map(word)).unwrap();
        command.run(&Placement::new("cpu", Some(1)).unwrap(), Stopwatch::start()).unwrap();
    }

    /// The exit status, standard output and standard error.
    fn run(&self, script: &str) -> (Option<i32>, String, String) {
        let built = Path::new(env!("CARGO_BIN_EXE_rowfold-mpi")).parent().unwrap();
        let path = format!("{}:{}", built.display(), std::env::var("PATH").unwrap());
        let output = command("sh").args(["-ec", script]).current_dir(self.0.path()).env("PATH", path).output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    fn output(&self, script: &str) -> String {
        let (status, output, errors) = self.run(script);
        assert_eq!(status, Some(0), "{script}: {errors}");
        output
    }

    fn names(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

#[test]
fn the_output_is_that_of_rowfold_byte_for_byte() {
    let shell = Shell::new();
    let lines = [
        ("multiply ./graph.gz ./graph.gz", "c", &RANK_COUNTS[..]),
        ("multiply ./graph.gz ./tall --transpose-a --alpha -0.3 --add ./tall --beta 7", "c.gz", &[3]),
        ("multiply ./tall ./tall --transpose-b --above 0.9 --top-k 3", "c", &[4]),
        ("multiply ./tall ./tall --transpose-a --count", "c", &[2]),
        ("multiply ./one ./one", "c", &[4]),
        ("multiply ./whole ./whole", "c", &[2]),
        ("multiply ./large ./large --values f64", "c", &[2]),
        ("add ./graph.gz ./graph.gz --transpose-b --beta 0.5i", "c", &[3]),
    ];
    for (line, name, counts) in lines {
        shell.rowfold(&format!("{line} -o ./expected-{name}"));
        for device in devices() {
            let kind = device.name().split(':').next().unwrap();
            for ranks in counts {
                let job = format!("mpirun -n {ranks} rowfold-mpi {line} --device {kind} -o {name}");
                shell.output(&format!("rm -f {name}; {job}; cmp {name} expected-{name} >&2"));
            }
        }
    }
}

#[test]
fn standard_input_and_output_are_rank_zeros() {
    let (status, output, errors) = Shell::new().run("mpirun -n 2 rowfold-mpi multiply - - --threads 1 < one");
    assert_eq!((status, &*output), (Some(0), "%%MatrixMarket matrix coordinate complex general\n1 1 1\n1 1 -4 0\n"));
    assert_eq!(errors.matches("1 x 1, 1 entry, on 2 ranks with cpu (1 thread) in ").count(), 1, "{errors}");
}

#[test]
fn a_rank_shares_its_cores_only_with_the_ranks_that_may_run_on_them() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cores: Vec<_> = (0..rustix::thread::CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    let available = std::thread::available_parallelism().unwrap().get();
    let threads_of_rank_zero = |bindings: [&[usize]; 2]| {
        let lists = bindings.map(|cores| cores.iter().map(usize::to_string).collect::<Vec<_>>().join(","));
        let ranks = lists.map(|list| format!("-n 1 taskset -c {list} rowfold-mpi add one one"));
        let errors = Shell::new().run(&format!("mpirun {}", ranks.join(" : "))).2;
        errors.split_once("with cpu (").unwrap().1.split(' ').next().unwrap().parse::<usize>().unwrap()
    };
    assert_eq!(threads_of_rank_zero([&cores, &cores]), (available / 2).max(1));
    if let [own @ .., other] = &cores[..]
        && !own.is_empty()
    {
        assert_eq!(threads_of_rank_zero([own, &[*other]]), own.len().min(available));
    }
}

#[test]
fn a_failure_is_told_once_and_leaves_the_old_output() {
    let shell = Shell::new();
    shell.output("echo old > c; head -c 9000 graph.gz > cut.gz");
    shell.output("printf '%%%%MatrixMarket matrix coordinate real general\\n1 9000000000000 0\\n' > wide");
    let names = shell.names();
    let failures = [
        ("-n 3 rowfold-mpi multiply graph.gz cut.gz -o c", 1, "its gzip stream stops here"),
        ("-n 2 rowfold-mpi multiply tall tall -o c", 1, "rowfold-mpi: A is 512×300 and B is 512×300, but a product"),
        ("-n 2 rowfold-mpi multiply wide wide --transpose-b -o c", 1, "Bᵀ would have 9000000000000 rows"),
        ("-n 2 rowfold-mpi multiply large large -o c", 1, "the result at row 1, column 1 (counted from 0) has terms"),
        ("-n 2 rowfold-mpi add one one -o c.npz", 1, "c.npz: the name says .npz"),
        ("-n 4 rowfold-mpi add missing tall -o c", 1, "rowfold-mpi: missing: No such file"),
        ("-n 3 rowfold-mpi multiply graph.gz graph.gz -o /dev/full", 1, "/dev/full: No space left"),
        (
            "-n 1 rowfold-mpi add one one -o c : -n 1 rowfold-mpi add one one --device cuda:99",
            1,
            "rowfold-mpi: rank 1: ",
        ),
        ("-n 2 rowfold-mpi multiply one -o c", 2, "required arguments"),
    ];
    for (job, expected, message) in failures {
        let (status, output, errors) = shell.run(&format!("mpirun {job}"));
        assert_eq!((status, &*output, errors.matches(message).count()), (Some(expected), "", 1), "{job}: {errors}");
        assert_eq!((shell.names(), &*fs::read(shell.0.path().join("c")).unwrap()), (names.clone(), &b"old\n"[..]));
    }
}

#[test]
fn the_guides_commands_print_what_it_shows() {
    let shell = Shell::new();
    fs::create_dir(shell.0.path().join("examples")).unwrap();
    fs::write(shell.0.path().join("examples/ring.mtx"), include_str!("../../../../examples/ring.mtx")).unwrap();
    let (_, session) = include_str!("../../../../docs/mpi.md").split_once("```shell-session").unwrap();
    for example in session.split("\n```").next().unwrap().split("\n$ ").skip(1) {
        let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
        assert_eq!(shell.output(command).trim_end(), shown, "{command}");
    }
}
