//! One operation's figures, for a terminal, as Markdown and as tab-separated values.

use crate::timing::{Measurement, Outcome};
use std::iter::once;

pub const TSV_HEADER: &str = "operation\tcase\tproducts\tlibrary\tms\tratio\tentries\tbytes\tlimit_bytes\tcheck\n";

/// The figures of one case.
pub struct Row {
    pub case: String,
    pub products: u64,
    /// One for each of [`Table::own`].
    pub own: Vec<Outcome>,
    /// One for each of [`Table::peers`].
    pub peers: Vec<Outcome>,
    pub recorded_ms: Option<f64>,
}

/// The time of a result that passed its check. No other enters a ratio.
fn valid_ms(outcome: &Outcome) -> Option<f64> {
    outcome.as_ref().ok().filter(|measurement| measurement.wrong.is_none()).map(|measurement| measurement.ms)
}

fn complaint(outcome: &Outcome) -> Option<String> {
    match outcome {
        Ok(measurement) => measurement.wrong.as_ref().map(|fault| format!("WRONG: {}", one_line(fault))),
        Err(error) => Some(format!("ERROR: {}", one_line(error))),
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Three significant digits, or all before the point.
fn rounded(number: f64) -> String {
    let decimals = (2.0 - number.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{number:.decimals$}")
}

fn time_cell(outcome: &Outcome) -> String {
    valid_ms(outcome).map_or_else(|| if outcome.is_ok() { "WRONG" } else { "ERROR" }.into(), rounded)
}

/// The most that any of the outcomes reports, in megabytes.
fn megabyte_cell(outcomes: &[Outcome], bytes: impl Fn(&Measurement) -> Option<usize>) -> String {
    outcomes.iter().flatten().filter_map(bytes).max().map_or("-".into(), |bytes| format!("{:.1}", bytes as f64 / 1e6))
}

impl Row {
    fn best_ms(&self) -> Option<f64> {
        let rivals = self.peers.iter().filter(|peer| !peer.as_ref().is_ok_and(|peer| peer.is_floor));
        rivals.filter_map(valid_ms).chain(self.recorded_ms).reduce(f64::min)
    }

    fn ratio(&self, column: usize, peer_ms: Option<f64>) -> Option<f64> {
        Some(peer_ms? / valid_ms(&self.own[column])?)
    }

    fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.own.iter().chain(&self.peers)
    }
}

/// The figures of one operation.
#[derive(Default)]
pub struct Table {
    pub operation: String,
    /// The names of Rowfold's columns.
    pub own: Vec<String>,
    pub peers: Vec<String>,
    /// Whether some case has a recorded time.
    pub recorded: bool,
    /// Whether memory is measured.
    pub memory: bool,
    pub rows: Vec<Row>,
}

impl Table {
    fn libraries(&self) -> impl Iterator<Item = &String> {
        self.own.iter().chain(&self.peers)
    }

    pub fn has_ratios(&self) -> bool {
        self.recorded || !self.peers.is_empty()
    }

    pub fn header(&self) -> Vec<String> {
        let mut cells = vec![format!("{}, ms", self.operation)];
        for name in &self.own {
            cells.extend(once(name.clone()).chain(self.has_ratios().then(|| "ratio".into())));
        }
        cells.extend(self.peers.iter().cloned().chain(self.recorded.then(|| "recorded".into())));
        if self.memory {
            cells.extend(["MB", "limit MB", "peer MB"].map(String::from));
        }
        cells
    }

    pub fn cells(&self, row: &Row) -> Vec<String> {
        let optional = |number: Option<f64>| number.map_or("-".into(), rounded);
        let mut cells = vec![row.case.clone()];
        for (column, outcome) in row.own.iter().enumerate() {
            cells.push(time_cell(outcome));
            cells.extend(self.has_ratios().then(|| optional(row.ratio(column, row.best_ms()))));
        }
        cells.extend(row.peers.iter().map(time_cell).chain(self.recorded.then(|| optional(row.recorded_ms))));
        if self.memory {
            cells.push(megabyte_cell(&row.own, |own| own.bytes));
            cells.push(megabyte_cell(&row.own, |own| own.limit));
            cells.push(megabyte_cell(&row.peers, |peer| peer.bytes));
        }
        cells
    }

    /// A row's errors, wrong results, notes and profiles.
    pub fn remarks(&self, row: &Row) -> Vec<String> {
        let remarks = |(library, outcome): (&String, &Outcome)| {
            let notes = outcome.iter().flat_map(|measurement| [measurement.note.clone(), measurement.profile.clone()]);
            once(complaint(outcome)).chain(notes).flatten().map(|text| format!("{library}: {text}")).collect::<Vec<_>>()
        };
        self.libraries().zip(row.outcomes()).flat_map(remarks).collect()
    }

    pub fn failures(&self) -> usize {
        self.rows.iter().flat_map(Row::outcomes).filter_map(complaint).count()
    }

    /// The peers' versions, as they report them.
    pub fn versions(&self) -> impl Iterator<Item = String> {
        let version = |(library, outcome): (&String, &Outcome)| {
            Some(format!("{library} {}", outcome.as_ref().ok()?.version.as_ref()?))
        };
        self.rows.iter().flat_map(move |row| self.peers.iter().zip(&row.peers).filter_map(version))
    }

    /// Geometric means, worst cases and scratch against its target.
    pub fn summary(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for column in 0..self.own.len() {
            if self.recorded || self.peers.len() > 1 {
                lines.extend(self.comparison(column, "the best peer", Row::best_ms));
            }
            if column > 0 {
                lines.extend(self.comparison(column, &self.own[0], |row| valid_ms(&row.own[0])));
                continue;
            }
            for (peer, name) in self.peers.iter().enumerate() {
                lines.extend(self.comparison(column, name, |row| valid_ms(&row.peers[peer])));
            }
        }
        let share = |own: &Measurement| Some(own.bytes? as f64 / own.limit? as f64);
        let shares = self.rows.iter().flat_map(|row| row.own.iter().flatten().filter_map(share).zip(once(row).cycle()));
        if let Some((most, row)) = shares.max_by(|a, b| a.0.total_cmp(&b.0)) {
            lines.push(format!("Memory peaks at {:.0}% of its limit ({})", 100.0 * most, row.case));
        }
        lines
    }

    fn comparison(&self, column: usize, other: &str, other_ms: impl Fn(&Row) -> Option<f64>) -> Option<String> {
        let ratios: Vec<_> =
            self.rows.iter().filter_map(|row| Some((row.ratio(column, other_ms(row))?, &row.case))).collect();
        let (worst, case) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        let (name, counted, all) = (&self.own[column], ratios.len(), self.rows.len());
        Some(format!(
            "{name} over {other}: geometric mean {mean:.2}x ({counted} of {all} cases), worst {worst:.2}x ({case})"
        ))
    }

    pub fn markdown(&self) -> String {
        let escaped = |text: &String| {
            let escape = |c| "\\|*<[`".contains(c).then_some('\\').into_iter().chain(once(c));
            one_line(text).chars().flat_map(escape).collect::<String>()
        };
        let line = |cells: Vec<String>| format!("| {} |\n", cells.iter().map(escaped).collect::<Vec<_>>().join(" | "));
        let rule = format!("| --- |{}\n", " ---: |".repeat(self.header().len() - 1));
        let body: String = self.rows.iter().map(|row| line(self.cells(row))).collect();
        let remarks =
            |row: &Row| self.remarks(row).iter().map(|text| format!("{}, {text}", row.case)).collect::<Vec<_>>();
        let notes = self.summary().into_iter().chain(self.rows.iter().flat_map(remarks));
        let notes: String = notes.map(|note| format!("- {}\n", escaped(&note))).collect();
        format!("\n## {}\n\n{}{rule}{body}\n{notes}", self.operation, line(self.header()))
    }

    /// A line for each case and library, under [`TSV_HEADER`].
    pub fn tsv(&self) -> String {
        fn cell(value: Option<impl ToString>) -> String {
            value.map(|value| value.to_string()).unwrap_or_default()
        }
        let mut text = String::new();
        for row in &self.rows {
            let start = format!("{}\t{}\t{}", self.operation, one_line(&row.case), row.products);
            for (column, (library, outcome)) in self.libraries().zip(row.outcomes()).enumerate() {
                let ratio = (column < self.own.len()).then(|| row.ratio(column, row.best_ms())).flatten();
                let figures = outcome.as_ref().ok();
                let cells = [
                    cell(figures.map(|figures| format!("{:.5}", figures.ms))),
                    cell(ratio.map(|ratio| format!("{ratio:.4}"))),
                    cell(figures.map(|figures| figures.entries)),
                    cell(figures.and_then(|figures| figures.bytes)),
                    cell(figures.and_then(|figures| figures.limit)),
                    complaint(outcome).unwrap_or("ok".into()),
                ];
                text += &format!("{start}\t{library}\t{}\n", cells.join("\t"));
            }
            text.extend(row.recorded_ms.map(|ms| format!("{start}\trecorded\t{ms}\t\t\t\t\tnot rerun\n")));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn took(ms: f64) -> Outcome {
        Ok(Measurement { ms, ..Measurement::default() })
    }

    fn table(rows: Vec<(Outcome, Outcome, Option<f64>)>) -> Table {
        let row = |(i, (own, peer, recorded_ms))| Row {
            case: format!("case{i}"),
            products: 1,
            own: vec![own],
            peers: vec![peer],
            recorded_ms,
        };
        let rows = rows.into_iter().enumerate().map(row).collect();
        Table { own: vec!["Rowfold".into()], peers: vec!["Peer".into()], recorded: true, rows, ..Table::default() }
    }

    #[test]
    fn the_best_peer_is_the_lesser_of_the_live_and_the_recorded_time() {
        let table = table(vec![(took(1.0), took(8.0), Some(2.0)), (took(1.0), took(8.0), Some(9.0))]);
        assert_eq!(
            table.summary(),
            [
                "Rowfold over the best peer: geometric mean 4.00x (2 of 2 cases), worst 2.00x (case0)",
                "Rowfold over Peer: geometric mean 8.00x (2 of 2 cases), worst 8.00x (case0)"
            ]
        );
    }

    #[test]
    fn wrong_results_and_errors_are_marked_and_enter_no_ratio() {
        let wrong = || Ok(Measurement { ms: 0.001, wrong: Some("row 3".into()), ..Measurement::default() });
        let rows =
            vec![(wrong(), took(8.0), None), (took(1.0), wrong(), Some(3.0)), (Err("a\tb".into()), took(1.0), None)];
        let table = table(rows);
        assert_eq!(table.failures(), 3);
        assert_eq!(table.cells(&table.rows[0]), ["case0", "WRONG", "-", "8.00", "-"]);
        assert_eq!(
            table.summary(),
            ["Rowfold over the best peer: geometric mean 3.00x (1 of 3 cases), worst 3.00x (case1)"]
        );
        assert!(table.tsv().lines().all(|line| line.split('\t').count() == TSV_HEADER.split('\t').count()));
    }
}
