//! Whether a result holds integers, which are exact, or floats.

use rowfold::market::{self, Field};
use rowfold::{Complex64, Error};

/// What follows the message of an integer that would be rounded.
pub const ADVICE_IF_INEXACT: &str = "; add --values f64 for a rounded result";

#[derive(clap::Args)]
pub struct Values {
    /// The type of the result's values [default: exact integers from integer files, and otherwise f64]
    #[arg(long, value_name = "TYPE")]
    values: Option<Float>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Float {
    F64,
}

impl Values {
    /// Whether the result of operands with these fields, and of these scalars, holds integers.
    pub fn are_integers(&self, fields: &[Field], scalars: &[Complex64]) -> bool {
        let are_whole = fields.iter().all(|field| matches!(field, Field::Integer | Field::Pattern))
            && scalars.iter().all(|scalar| scalar.im == 0.0 && scalar.re.fract() == 0.0);
        self.values.is_none() && are_whole && fields.contains(&Field::Integer)
    }
}

/// Whether an error says that an integer would be rounded.
pub fn is_inexact(error: &crate::Error) -> bool {
    let of_file = matches!(error.downcast_ref(), Some(market::Error::Matrix { source: Error::Inexact(_), .. }));
    of_file || matches!(error.downcast_ref(), Some(Error::Inexact(_)))
}
