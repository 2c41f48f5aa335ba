//! Runs measurements in a child process, so that a crash, a hang or a lost GPU context costs only one of them.

use crate::options::Options;
use crate::timing::Outcome;
use crate::worker::{Job, Machine, Reply};
use anyhow::{Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

/// Marks the worker's own lines, since a driver or a kernel may print too.
pub const MARK: &str = "rowfold-bench:";

/// This executable, running with `--worker`.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
    timeout: Duration,
}

impl Process {
    /// With `kernel_cache`, Rowfold and the CUDA driver keep compiled kernels there and nowhere else.
    pub fn start(options: &Options, kernel_cache: Option<&Path>) -> Result<(Self, Machine)> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--worker").args(std::env::args_os().skip(1));
        command.env("RAYON_NUM_THREADS", options.threads().to_string());
        if let Some(folder) = kernel_cache {
            command.env("ROWFOLD_CACHE_DIR", folder.join("rowfold")).env("CUDA_CACHE_PATH", folder.join("cuda"));
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().expect("it is piped")), channel());
        std::thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                match line.split_once(MARK) {
                    Some((_, message)) => drop(sender.send(message.to_owned())),
                    None => eprintln!("{line}"),
                }
            }
        });
        let mut process = Self { child, lines, timeout: Duration::from_secs(options.timeout) };
        let machine = process.receive::<Result<Machine, String>>()?.map_err(|error| anyhow!(error))?;
        Ok((process, machine))
    }

    pub fn ask(&mut self, job: &Job) -> Reply {
        let mut ask = || {
            writeln!(self.child.stdin.as_ref().expect("it is piped"), "{}", serde_json::to_string(job)?)?;
            self.receive()
        };
        ask().unwrap_or_else(|error| Reply { outcome: Err(format!("{error:#}")), usable: false })
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        match self.lines.recv_timeout(self.timeout) {
            Ok(line) => Ok(serde_json::from_str(&line)?),
            Err(RecvTimeoutError::Timeout) => bail!("no answer in {} s (see --timeout)", self.timeout.as_secs()),
            Err(RecvTimeoutError::Disconnected) => bail!("the process ended with {}", self.child.wait()?),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if the process is gone already.
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// A worker that is replaced when it fails.
pub struct Supervisor<'a> {
    options: &'a Options,
    process: Option<Process>,
    restarts: usize,
}

impl<'a> Supervisor<'a> {
    pub fn start(options: &'a Options) -> Result<(Self, Machine)> {
        let (process, machine) = Process::start(options, None)?;
        Ok((Self { options, process: Some(process), restarts: 0 }, machine))
    }

    /// Fails only if no worker can be had.
    pub fn measure(&mut self, job: &Job) -> Result<Outcome> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => {
                self.restarts += 1;
                ensure!(self.restarts <= self.options.restarts, "too many crashes and hangs (see --restarts)");
                Process::start(self.options, None)?.0
            }
        };
        let Reply { outcome, usable } = process.ask(job);
        self.process = usable.then_some(process);
        Ok(outcome)
    }
}
