//! Times of peers that cannot be run here.

use crate::options::{Indices, Operation, Options, Values, word};
use crate::suite::Case;
use anyhow::{Context, Result, bail};

struct Time {
    operation: String,
    case: String,
    products: f64,
    ms: f64,
}

/// The recorded times that apply to this run.
pub struct Recorded {
    /// The file's comments, which say where the times came from.
    pub origin: String,
    times: Vec<Time>,
}

impl Recorded {
    pub fn load(options: &Options, device: &str) -> Result<Self> {
        let mut recorded = match &options.recorded {
            None => Self::parse(include_str!("../recorded.tsv"), device)?,
            Some(path) => {
                let parse = || Self::parse(&std::fs::read_to_string(path)?, device);
                parse().with_context(|| path.display().to_string())?
            }
        };
        if (options.values, options.indices) != (Values::F64, Indices::Narrow) {
            recorded.times.clear();
        }
        Ok(recorded)
    }

    fn parse(text: &str, device: &str) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
        let (comments, table): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with('#'));
        let mut times = Vec::new();
        for line in table.into_iter().filter(|line| !line.starts_with("device\t")) {
            let [on, operation, case, millions, ms] = line.split('\t').map(str::trim).collect::<Vec<_>>()[..] else {
                bail!("{line:?} is not device, operation, case, million_products and ms, with tabs between");
            };
            let number = |text: &str| text.parse::<f64>().with_context(|| format!("{text:?} in {line:?}"));
            let (products, ms) = (1e6 * number(millions)?, number(ms)?);
            if on == device {
                times.push(Time { operation: operation.into(), case: case.into(), products, ms });
            }
        }
        let origin = comments.iter().map(|line| line[1..].trim()).collect::<Vec<_>>().join(" ");
        Ok(Self { origin, times })
    }

    /// The number of products, recorded to three digits, tells a case from another size or file of the same name.
    pub fn ms(&self, operation: Operation, case: &Case) -> Option<f64> {
        let same_size = |time: &Time| (time.products - case.products as f64).abs() <= 0.01 * time.products;
        let applies = |time: &&Time| time.operation == word(operation) && time.case == case.name && same_size(time);
        self.times.iter().filter(applies).map(|time| time.ms).reduce(f64::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_applies_only_to_its_device_operation_and_size() {
        let on = |device| Recorded::parse(include_str!("../recorded.tsv"), device).unwrap();
        let case = |products| Case { name: "stencil27".into(), squared: true, products, ..Case::default() };
        let h100 = on("NVIDIA H100 80GB HBM3");
        assert_eq!(h100.ms(Operation::Product, &case(622_835_864)), Some(10.7));
        assert_eq!(h100.ms(Operation::Product, &case(42_875_000)), None);
        assert_eq!(h100.ms(Operation::Sum, &case(622_835_864)), None);
        assert_eq!(on("NVIDIA H200").ms(Operation::Product, &case(622_835_864)), None);
    }
}
