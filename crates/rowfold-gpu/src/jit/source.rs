//! Generating one kernel's source.

use super::atomics::with_native_atomics;
use cubecl::ir::dialect::general::ReadScalarOp;
use cubecl::ir::metadata::{Info, SizedInfoField};
use cubecl::ir::settings::{Dim3, ExecutionMode, KernelSettings};
use cubecl::prelude::*;
use cubecl_cpp::shared::{CompilationOptions, CppCompiler, CppSupportedFeatures};
use cubecl_cpp::target::{Cuda, Hip};
use cubecl_runtime::compiler::Compiler;
use rowfold_core::{Error, IndexType, Semiring, ValueType};
use rowfold_driver::{Dialect, Target};
use std::cell::Cell;

/// Names for what is settled when a kernel's source is generated.
pub mod marker {
    pub struct Column;
    pub struct Real;
    pub struct Parts;
    pub struct Semiring;
    pub struct Threads;
    pub struct Lanes;
    pub struct Hip;
    pub struct WarpReduce;
}

/// A stored column index, read as unsigned so that one comparison rejects negative ones too.
pub type Column = DynamicScalar<marker::Column>;
/// A value's real or imaginary part.
pub type Real = DynamicScalar<marker::Real>;
/// A matrix value: one or two [`Real`]s.
pub type Value = Vector<Real, DynamicSize<marker::Parts>>;

/// What `usize`, [`Column`] and [`Value`] stand for in a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Types {
    /// The types of `usize` and [`Column`].
    pub index: IndexType,
    /// The type of [`Value`].
    pub value: ValueType,
    /// The operations with which a product multiplies and adds.
    pub semiring: Semiring,
}

impl Types {
    /// The types of a kernel that works on values.
    pub fn new(index: IndexType, value: ValueType) -> Self {
        Self { index, value, semiring: Semiring::PlusTimes }
    }

    /// The types of a kernel that touches no value, of which one compiled copy serves all value types.
    pub fn pattern(index: IndexType) -> Self {
        Self::new(index, ValueType::F32)
    }
}

/// A kernel under construction. Stands in for CubeCL's `KernelBuilder`, which reads configuration files.
pub struct Declaration {
    /// The kernel's body.
    pub scope: Scope,
    settings: KernelSettings,
    target: Target,
    pointers: Cell<usize>,
    scalars: Cell<usize>,
}

impl Declaration {
    pub(super) fn new(name: &str, target: Target, types: Types, threads: usize) -> Self {
        let address = if types.index.offset_bytes() == 4 { AddressType::U32 } else { AddressType::U64 };
        let block = Dim3::new_1d(threads as u32);
        let settings = KernelSettings::new(block, ExecutionMode::Unchecked, address).kernel_name(name);
        let scope = Scope::root(settings.clone());
        let parts = if types.value.is_complex() { 2 } else { 1 };
        let column = if types.index.column_bytes() == 4 { u32::elem_type_native() } else { u64::elem_type_native() };
        let real = if types.value.bytes() == 4 * parts { f32::elem_type_native() } else { f64::elem_type_native() };
        scope.register_type::<Column>(column);
        scope.register_type::<Real>(real);
        scope.register_size::<DynamicSize<marker::Parts>>(parts);
        scope.register_size::<marker::Semiring>(types.semiring as usize);
        scope.register_size::<marker::Threads>(threads);
        scope.register_size::<marker::Lanes>(target.lanes);
        scope.register_size::<marker::Hip>((target.dialect == Dialect::Hip).into());
        scope.register_size::<marker::WarpReduce>(target.warp_reduce.into());
        Self { scope, settings, target, pointers: 0.into(), scalars: 0.into() }
    }

    /// The position of the next pointer argument.
    pub(super) fn next_pointer(&self) -> usize {
        self.pointers.replace(self.pointers.get() + 1)
    }

    /// Reads the next scalar argument.
    pub(super) fn next_scalar(&self) -> NativeExpand<u64> {
        let position = self.scalars.replace(self.scalars.get() + 1);
        let read = ReadScalarOp::new(self.scope.ctx_mut(), u64::__expand_as_type(&self.scope), position);
        self.scope.register_with_result(&read).into()
    }

    pub(super) fn emit(self) -> rowfold_core::Result<String> {
        let count = self.scalars.get();
        let scalars = (count > 0).then(|| SizedInfoField { ty: u64::elem_type_native(), count, offset: 0 });
        let info = Info { scalars: scalars.into_iter().collect(), ..Default::default() };
        let definition = KernelDefinition { body: self.scope, info, settings: self.settings };
        let supports_features = CppSupportedFeatures { grid_constants: true, ..Default::default() };
        let options = CompilationOptions { warp_size: self.target.lanes, supports_features, amd_wmma: None };
        let kernel = match self.target.dialect {
            Dialect::Cuda => CppCompiler::<Cuda>::default().compile(definition, &options),
            Dialect::Hip => CppCompiler::<Hip>::default().compile(definition, &options),
        };
        let kernel = kernel.map_err(|error| Error::Driver(format!("could not generate a kernel: {error}")))?;
        // Whole warps reach every warp operation. Naming them all makes CUDA gather lanes that have diverged.
        let source = kernel.source.replace("__activemask()", "0xffffffffu");
        Ok(match self.target.dialect {
            Dialect::Cuda => with_native_atomics(&source),
            Dialect::Hip => restricting_only_inputs(&source),
        })
    }
}

/// LLVM takes a `restrict` pointer to mean that no other thread writes through it either, and moves its loads across
/// barriers. So a pointer that the kernel writes through loses the mark.
fn restricting_only_inputs(source: &str) -> String {
    let is_read_only = |before: &str| before.ends_with("const* const");
    let keep = |before: &str| if is_read_only(before) { format!("{before} __restrict__") } else { before.into() };
    source.split(" __restrict__").map(keep).collect()
}

fn setting<Marker: 'static>(scope: &Scope) -> usize {
    scope.resolve_size::<Marker>().expect("a declaration registers every setting")
}

/// What the kernel is compiled for. Follow the call with `.comptime()`.
#[cube]
pub fn target() -> comptime_type!(Target) {
    intrinsic!(|scope| Target {
        dialect: if setting::<marker::Hip>(scope) == 1 { Dialect::Hip } else { Dialect::Cuda },
        lanes: setting::<marker::Lanes>(scope),
        warp_reduce: setting::<marker::WarpReduce>(scope) == 1,
    })
}

/// The threads in a block. Follow the call with `.comptime()`.
#[cube]
pub fn block_threads() -> comptime_type!(u32) {
    intrinsic!(|scope| setting::<marker::Threads>(scope) as u32)
}

/// The product's semiring. Follow the call with `.comptime()`.
#[cube]
pub fn semiring() -> comptime_type!(Semiring) {
    intrinsic!(|scope| Semiring::ALL[setting::<marker::Semiring>(scope)])
}

/// Whether a [`Value`] has two parts. Follow the call with `.comptime()`.
#[cube]
pub fn is_complex() -> comptime_type!(bool) {
    intrinsic!(|scope| setting::<DynamicSize<marker::Parts>>(scope) == 2)
}

#[cfg(test)]
mod tests {
    use crate::jit::{Grid, Ptr, Types, launch};
    use cubecl::prelude::*;
    use rowfold_core::IndexType;
    use rowfold_driver::Target;

    #[cube]
    fn copy(from: Ptr<u32>, to: Ptr<u32>, count: Ptr<u32>) {
        to.set(0u32, from.get(0u32));
        count.atomic(0u32).fetch_add(1u32);
    }

    #[test]
    fn on_hip_only_a_pointer_that_is_never_written_through_is_restricted() {
        let (types, grid, null) = (Types::pattern(IndexType::I32), Grid::new(1, 64), Ptr::<u32>::NULL);
        let source = launch!(copy, types, grid, (null, null, null), ()).source(Target::hip(64)).unwrap();
        let parameters = source.split_once(" copy(").unwrap().1.split_once(')').unwrap().0;
        let are_restricted: Vec<_> = parameters.split(',').map(|text| text.contains("__restrict__")).collect();
        assert_eq!(are_restricted, [true, false, false], "{parameters}");
    }
}
