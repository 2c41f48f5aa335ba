//! A kernel launch as data, so that several can be compiled side by side and then queued.

use super::source::{Declaration, Types};
use rowfold_core::Result;
use rowfold_driver::{Dialect, Target};
use std::hash::Hash;

/// A launch's arguments as the kernel takes them: each pointer by itself, in order, and then, if there are
/// any scalars, one struct that is an array of them.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// Device addresses.
    pub pointers: Vec<u64>,
    /// Scalars, each in the low bits of a word.
    pub scalars: Vec<u64>,
}

impl Arguments {
    /// No arguments, with room for about what values of this size hold, since growing costs a small call microseconds.
    pub fn for_values(bytes: usize) -> Self {
        Self { pointers: Vec::with_capacity(bytes / 8), scalars: Vec::with_capacity(bytes / 4) }
    }
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// Blocks, in one dimension. A launch of none does nothing and compiles nothing.
    pub blocks: usize,
    /// Threads in a block: a multiple of the warp's lanes, and part of the kernel's identity.
    pub threads: usize,
    /// Bytes of shared memory for each block. Kernels declare none of their own, and divide these.
    pub shared: usize,
    /// The percentage of on-chip memory to use as shared memory, for a kernel that gains more from cache than
    /// from resident blocks. It is the same for every launch of a kernel. A driver may ignore it.
    pub carve_out: Option<u8>,
    /// Advice to the compiler, and part of the kernel's identity.
    pub hints: Hints,
}

/// How a kernel is best compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Hints {
    /// With CUDA, the threads that should fit on one processor, which limits their registers; or 0.
    pub processor_threads: usize,
    /// Keeps the compiler from unrolling loops, which costs more than it saves where they turn once or twice.
    pub short_loops: bool,
}

impl Grid {
    /// `blocks` blocks of `threads` threads, with no shared memory.
    pub fn new(blocks: usize, threads: usize) -> Self {
        Self { blocks, threads, shared: 0, carve_out: None, hints: Hints::default() }
    }

    /// This grid, with `bytes` of shared memory a block.
    pub fn shared(self, bytes: usize) -> Self {
        Self { shared: bytes, ..self }
    }
}

/// One launch of a kernel. Made by [`launch!`](crate::jit::launch).
pub struct Launch {
    /// The kernel function's name.
    pub name: &'static str,
    /// Equal for two launches of one build exactly if their source is the same on any one target.
    pub key: u128,
    /// The blocks and threads that run it.
    pub grid: Grid,
    /// Its run-time arguments.
    pub arguments: Arguments,
    types: Types,
    expand: Box<dyn Fn(&Declaration) + Send + Sync>,
}

impl Launch {
    /// What [`launch!`](crate::jit::launch) calls. `path` is the kernel's full path, and `fixed` its compile-time
    /// arguments.
    pub fn new(
        path: &'static str,
        (types, grid): (Types, Grid),
        fixed: impl Hash,
        arguments: Arguments,
        expand: impl Fn(&Declaration) + Send + Sync + 'static,
    ) -> Self {
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        (path, types, grid.threads, grid.carve_out, grid.hints, fixed).hash(&mut hasher);
        let module = path.split_once('<').map_or(path, |(plain, _)| plain).trim_end_matches("::expand");
        let name = module.rsplit_once(':').map_or(module, |(_, name)| name);
        Self { name, key: hasher.digest128(), grid, arguments, types, expand: Box::new(expand) }
    }

    /// What the kernel's types stand for.
    pub fn types(&self) -> Types {
        self.types
    }

    /// One kernel that runs this one's body and then that of `next`, whose name, types and grid it has.
    pub fn then(mut self, next: Self) -> Self {
        self.arguments.pointers.extend(next.arguments.pointers);
        self.arguments.scalars.extend(next.arguments.scalars);
        let expand = Box::new(move |declaration: &Declaration| {
            (self.expand)(declaration);
            (next.expand)(declaration);
        });
        Self { key: self.key.rotate_left(1) ^ next.key, arguments: self.arguments, expand, ..next }
    }

    /// The kernel's source, with an entry point called [`Self::name`]. Needs a deep stack: see [`super::STACK_BYTES`].
    pub fn source(&self, target: Target) -> Result<String> {
        let declaration = Declaration::new(self.name, target, self.types, self.grid.threads);
        (self.expand)(&declaration);
        let mut source = declaration.emit()?;
        let Hints { processor_threads, short_loops } = self.grid.hints;
        if processor_threads > 0 && target.dialect == Dialect::Cuda {
            const MOST_RESIDENT_BLOCKS: usize = 32;
            let threads = self.grid.threads;
            let blocks = (processor_threads / threads).clamp(1, MOST_RESIDENT_BLOCKS);
            source = source
                .replace(&format!("__launch_bounds__({threads})"), &format!("__launch_bounds__({threads}, {blocks})"));
        }
        if short_loops {
            source = source.replace("for(", "\n#pragma unroll 1\nfor(");
        }
        Ok(source)
    }
}

/// `launch!(kernel, types, grid, (run-time arguments), (compile-time arguments))` makes a [`Launch`].
///
/// The arguments are checked against the kernel's signature when Rowfold is compiled.
macro_rules! launch {
    ($($kernel:ident)::+ $(<$($generic:ty),+>)?, $types:expr, $grid:expr, ($($argument:expr),* $(,)?), ($($fixed:ident),* $(,)?)) => {{
        use $crate::jit::Argument as _;
        let kernel = $($kernel)::+::expand $(::<$($generic),+>)?;
        let values = $crate::jit::nest!($($argument),*);
        let mut arguments = $crate::jit::Arguments::for_values(size_of_val(&values));
        values.pack(&mut arguments);
        $crate::jit::Launch::new(std::any::type_name_of_val(&kernel), ($types, $grid), ($($fixed,)*), arguments, move |declaration| {
            let declared = values.declare(declaration);
            $crate::jit::spread!(kernel, [&declaration.scope], declared, [$($argument),*], [$($fixed),*]);
        })
    }};
}

/// `(a, (b, ()))` from `a, b`: a list that one pair of trait impls covers at any length.
macro_rules! nest {
    () => { () };
    ($head:expr $(, $tail:expr)*) => { ($head, $crate::jit::nest!($($tail),*)) };
}

/// Calls `$kernel` with the members of a [`nest!`]ed list, and then the compile-time arguments.
macro_rules! spread {
    ($kernel:ident, [$($done:expr),*], $list:expr, [], [$($fixed:ident),*]) => { $kernel($($done,)* $($fixed),*) };
    ($kernel:ident, [$($done:expr),*], $list:expr, [$head:expr $(, $tail:expr)*], $fixed:tt) => {
        $crate::jit::spread!($kernel, [$($done,)* $list.0], $list.1, [$($tail),*], $fixed)
    };
}

pub(crate) use {launch, nest, spread};
