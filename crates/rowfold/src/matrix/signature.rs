//! How a plan knows the patterns that it was made for.

use super::{AnyView, Outline, PatternId, Validation};
use crate::{Error, IndexBase, IndexType, Op, Result};
use std::fmt;

/// What is remembered of an operand once its arrays are no longer borrowed.
///
/// A checked matrix is recognised by its identity, which costs nothing. Arrays that nobody vouches for are recognised
/// by their fingerprint.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature {
    sizes: Sizes,
    validation: Validation,
    id: PatternId,
}

/// All that can be compared without reading an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Sizes {
    outline: Outline,
    entries: usize,
    index_type: IndexType,
    base: IndexBase,
}

impl Signature {
    pub fn of(view: &AnyView) -> Self {
        let sizes = Sizes {
            outline: view.outline(),
            entries: view.entries(),
            index_type: view.index_type(),
            base: view.base(),
        };
        Self { sizes, validation: view.validation, id: view.id }
    }

    pub fn fingerprint(&self) -> Option<u64> {
        self.id.fingerprint
    }

    /// Checks all that can be checked without reading an array. Errors call the view `name`.
    pub fn check_alike(&self, name: &str, view: &AnyView) -> Result<()> {
        if view.validation != Validation::Unchecked && view.id.serial != self.id.serial {
            return Err(Error::Argument(format!(
                "{name} does not have the pattern that was planned; change the planned matrix's values, \
                 share its pattern with `Csr::from_pattern`, or make a new plan"
            )));
        }
        let (given, planned) = (Self::of(view).sizes, self.sizes);
        if given != planned {
            return Err(Error::Argument(format!("{name} is {given}, but the plan is for {planned}")));
        }
        Ok(())
    }

    /// Whether a view that is [alike](Self::check_alike) is known to have this pattern.
    pub fn matches(&self, view: &AnyView) -> bool {
        let has_fingerprint = view.id.fingerprint.is_some() && view.id.fingerprint == self.id.fingerprint;
        view.id.serial == self.id.serial || has_fingerprint
    }

    /// The view with all that is known of this pattern, or an error unless it has it. Errors call it `name`.
    pub fn recognize<'a>(&self, name: &'static str, view: AnyView<'a>) -> Result<AnyView<'a>> {
        self.check_alike(name, &view)?;
        if self.matches(&view) {
            return Ok(AnyView { validation: self.validation, id: self.id, ..view });
        }
        // Malformed arrays get the error that names their fault.
        view.validated(name)?;
        Err(Error::Argument(format!("{name} has another pattern than the plan is for; make a new plan")))
    }

    /// The view, as one that has this pattern.
    ///
    /// # Safety
    /// It is [alike](Self::check_alike), and no work that depends on its index arrays runs unless they hold this
    /// pattern.
    pub unsafe fn assume<'a>(&self, view: AnyView<'a>) -> AnyView<'a> {
        AnyView { validation: self.validation, id: self.id, ..view }
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ((rows, cols), entries, base) = (self.outline.shape(), self.entries, self.base.get());
        let op = match self.outline.op {
            Op::Plain => "not transposed",
            Op::Transpose => "transposed",
            Op::ConjugateTranspose => "conjugate-transposed",
        };
        write!(f, "{rows}×{cols} with {entries} entries ({} from {base}, {op})", self.index_type)
    }
}
