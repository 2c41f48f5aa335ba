//! CUDA's driver, if there is an NVIDIA card, and the calling thread's card.

use crate::errors::Status;
use rowfold_driver::Vendor;
use rowfold_driver::runtime::code::{NO_DEVICE, STUB_LIBRARY};
use rowfold_driver::runtime::{self, Context, Runtime};
use std::cell::Cell;
use std::sync::{LazyLock, OnceLock};

/// CUDA's driver, with at least one card.
pub struct Cuda {
    pub runtime: &'static Runtime,
    /// Each card's primary context, which is made on first use.
    contexts: Vec<OnceLock<Context>>,
}

impl Cuda {
    pub fn cards(&self) -> usize {
        self.contexts.len()
    }
}

thread_local! {
    /// The number of the calling thread's device.
    pub static CURRENT: Cell<usize> = const { Cell::new(0) };
}

/// The driver, if there is a card. A driver that fails for another reason is an error, and no cause to use the host.
pub fn driver() -> Status<Option<&'static Cuda>> {
    static CUDA: LazyLock<Status<Option<Cuda>>> =
        LazyLock::new(|| if cfg!(feature = "gpu") { load() } else { Ok(None) });
    CUDA.as_ref().map(Option::as_ref).map_err(|&code| code)
}

/// The driver's calls, if there is a card, with the thread's card made current.
pub fn enter() -> Status<Option<&'static Runtime>> {
    let Some(cuda) = driver()? else { return Ok(None) };
    let ordinal = CURRENT.get();
    let known = &cuda.contexts[ordinal];
    let context = known.get().copied().map_or_else(|| Context::primary(cuda.runtime, ordinal), Ok)?;
    known.get_or_init(|| context).make_current()?;
    Ok(Some(cuda.runtime))
}

/// Makes a call on the thread's card. Without a card there is nothing to do.
pub fn if_on_card(call: impl FnOnce(&'static Runtime) -> runtime::Status) -> Status {
    Ok(enter()?.map_or(Ok(()), call)?)
}

fn load() -> Status<Option<Cuda>> {
    let Ok(runtime) = Runtime::load(Vendor::Nvidia) else { return Ok(None) };
    match runtime.count_cards().map_err(|failure| failure.code) {
        Ok(0) | Err(NO_DEVICE | STUB_LIBRARY) => Ok(None),
        count => Ok(Some(Cuda { runtime, contexts: vec![OnceLock::new(); count?] })),
    }
}
