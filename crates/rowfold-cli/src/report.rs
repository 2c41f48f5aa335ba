//! What goes to standard error: notes, the summary and progress.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, Instant};

/// Shorter work shows no progress.
const PATIENCE: Duration = Duration::from_millis(300);

/// Prints a line on standard error, unless that is closed.
pub fn say(line: impl Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// "3 x 4, 5 entries"
pub fn describe((rows, cols): (usize, usize), entries: u64) -> String {
    format!("{rows} x {cols}, {entries} {}", if entries == 1 { "entry" } else { "entries" })
}

/// Times the steps of a command for its summary.
pub struct Stopwatch {
    start: Instant,
    last: Instant,
    steps: Vec<String>,
}

impl Stopwatch {
    pub fn start() -> Self {
        let start = Instant::now();
        Self { start, last: start, steps: Vec::new() }
    }

    /// Ends a step.
    pub fn lap(&mut self, step: &str) {
        let began = std::mem::replace(&mut self.last, Instant::now());
        self.steps.push(format!("{step} {:.3}", (self.last - began).as_secs_f64()));
    }

    pub fn summarise(self, result: &str, device: &str) {
        let (seconds, steps) = (self.start.elapsed().as_secs_f64(), self.steps.join(", "));
        say(format_args!("{result}, on {device} in {seconds:.3} s ({steps})"));
    }
}

/// A bar that appears if standard error is a terminal and the work is long, and vanishes when dropped.
pub struct Progress {
    bar: ProgressBar,
}

impl Progress {
    /// Without a `total`, the position is shown as bytes.
    pub fn new(message: String, total: Option<u64>) -> Self {
        let template = if total.is_some() { "{msg} {wide_bar} {percent:>3}% " } else { "{msg} {bytes} " };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        Self { bar: bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear) }
    }

    pub fn set(&self, position: u64) {
        if self.bar.is_hidden() && self.bar.elapsed() > PATIENCE {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position(position);
    }
}
