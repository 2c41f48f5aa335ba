//! A copyable pointer into global or shared memory.

// Kernels call these methods' expansions, which leaves some host-side functions and parameters unused.
#![allow(dead_code, unused_variables)]

use super::argument::Argument;
use super::launch::Arguments;
use super::source::Declaration;
use cubecl::frontend::cast_value;
use cubecl::ir::ExpandValue;
use cubecl::ir::dialect::general::ReinterpretCastOp;
use cubecl::ir::interfaces::TypedExt;
use cubecl::ir::pliron::{r#type::Typed, value::Value as IrValue};
use cubecl::ir::types::{PointerType, RuntimeArrayType};
use cubecl::prelude::*;
use cubecl::unexpanded;
use rowfold_core::raw::Address;
use std::marker::PhantomData;

/// An address on the host, and in a kernel the array that starts there. Nothing checks its bounds.
///
/// Pointer arguments may be `restrict`: memory that a kernel writes must be reached through one argument only.
pub struct Ptr<T>(Address, PhantomData<fn() -> T>);

/// A [`Ptr`] while a kernel's source is generated.
pub struct PtrExpand<T> {
    array: IrValue,
    start: NativeExpand<usize>,
    element: PhantomData<T>,
}

impl<T> Ptr<T> {
    /// A pointer that the kernel will not follow.
    pub const NULL: Self = Self::new(Address::NULL);

    /// The array at `address`.
    pub const fn new(address: Address) -> Self {
        Self(address, PhantomData)
    }

    /// Where the array starts.
    pub fn address(self) -> Address {
        self.0
    }
}

/// An index of any integer type. `#[cube]` converts each argument with `into`, which rules out a type parameter,
/// so the methods that take one are expanded by hand.
pub struct AnyIndex(ExpandValue);

impl<I: Int> From<NativeExpand<I>> for AnyIndex {
    fn from(index: NativeExpand<I>) -> Self {
        Self(index.expand)
    }
}

impl From<usize> for AnyIndex {
    fn from(index: usize) -> Self {
        NativeExpand::<usize>::from(index).into()
    }
}

impl From<u32> for AnyIndex {
    fn from(index: u32) -> Self {
        NativeExpand::<u32>::from(index).into()
    }
}

impl<T: CubePrimitive> Ptr<T> {
    /// The element at `index`.
    pub fn get(self, index: impl Int) -> T {
        unexpanded!()
    }

    /// Replaces the element at `index`.
    pub fn set(self, index: impl Int, value: T) {
        unexpanded!()
    }

    /// The element at `index`, for atomic operations.
    pub fn atomic(self, index: impl Int) -> &'static Atomic<T> {
        unexpanded!()
    }

    /// The array that starts `count` elements later.
    pub fn skip(self, count: impl Int) -> Self {
        unexpanded!()
    }
}

#[allow(missing_docs, reason = "the expansions of the methods above")]
impl<T: CubePrimitive> PtrExpand<T> {
    pub fn __expand_get_method(self, scope: &Scope, index: AnyIndex) -> NativeExpand<T> {
        self.__expand_skip_method(scope, index).__expand_load_method(scope)
    }

    pub fn __expand_set_method(self, scope: &Scope, index: AnyIndex, value: NativeExpand<T>) {
        self.__expand_skip_method(scope, index).__expand_store_method(scope, value);
    }

    pub fn __expand_atomic_method(self, scope: &Scope, index: AnyIndex) -> &'static NativeExpand<Atomic<T>> {
        self.__expand_skip_method(scope, index).__expand_as_atomic_method(scope)
    }

    pub fn __expand_skip_method(self, scope: &Scope, count: AnyIndex) -> Self {
        let count = cast_value(scope, count.0.read_value(scope), usize::__expand_as_type(scope));
        Self { start: self.start.__expand_add_method(scope, count.into()), ..self }
    }
}

#[cube]
impl<T: CubePrimitive> Ptr<T> {
    fn load(self) -> T {
        self.elements()[0]
    }

    fn store(self, value: T) {
        self.elements()[0] = value;
    }

    #[allow(clippy::wrong_self_convention)]
    fn as_atomic(self) -> &'static Atomic<T> {
        &self.cast::<Atomic<T>>().elements()[0]
    }

    /// The same memory as elements of another type, from the first address that is aligned for them.
    pub fn cast<U: CubePrimitive>(self) -> Ptr<U> {
        intrinsic!(|scope| {
            let (from, to) = (T::__expand_as_type(scope), U::__expand_as_type(scope));
            let address_space = {
                let pointer = self.array.get_type(scope.ctx()).deref(scope.ctx());
                pointer.downcast_ref::<PointerType>().expect("an array is held by pointer").address_space
            };
            let pointer = PointerType::get(scope.ctx(), RuntimeArrayType::get(scope.ctx(), to).into(), address_space);
            let array =
                scope.register_with_result(&ReinterpretCastOp::new(scope.ctx_mut(), pointer.into(), self.array));
            let start = rescale::expand(scope, self.start, from.size(scope.ctx()), to.size(scope.ctx()));
            PtrExpand { array, start, element: PhantomData }
        })
    }

    fn elements(self) -> &'static mut [T] {
        intrinsic!(|scope| {
            let endless = (u32::MAX as usize).into_expand(scope);
            scope.create_kernel_ref(from_raw_parts::<T>(scope, self.array, self.start, endless))
        })
    }
}

/// An index of elements of `from` bytes as one of elements of `to` bytes, rounded up.
#[cube]
fn rescale(index: usize, #[comptime] from: usize, #[comptime] to: usize) -> usize {
    if comptime![from >= to] {
        index * comptime![from / to]
    } else {
        (index + comptime![to / from - 1]) / comptime![to / from]
    }
}

/// The block's shared memory, of the size that the launch gave and aligned to 16 bytes. Call it once in a kernel.
#[cube]
pub fn shared_memory<T: CubePrimitive>() -> Ptr<T> {
    let array = Shared::<[u32]>::new_aligned_slice(4usize, 16usize);
    start_of::<u32>(&array).cast::<T>()
}

#[cube]
fn start_of<T: CubePrimitive>(slice: &[T]) -> Ptr<T> {
    intrinsic!(|scope| PtrExpand::at(scope, slice.__extract_list(scope)))
}

impl<T> PtrExpand<T> {
    fn at(scope: &Scope, array: IrValue) -> Self {
        Self { array, start: 0usize.into_expand(scope), element: PhantomData }
    }
}

impl<T: CubePrimitive + 'static> Argument for Ptr<T> {
    type Declared = PtrExpand<T>;
    fn declare(&self, declaration: &Declaration) -> PtrExpand<T> {
        let scope = &declaration.scope;
        PtrExpand::at(scope, scope.global(declaration.next_pointer(), None, T::__expand_as_type(scope)))
    }
    fn pack(&self, arguments: &mut Arguments) {
        arguments.pointers.push(self.0.0 as u64);
    }
}

// What `#[derive(CubeType, Clone, Copy)]` would write, without its bounds on `T` and its demands on the fields.
impl<T> Copy for Ptr<T> {}
impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for PtrExpand<T> {}
impl<T> Clone for PtrExpand<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> CubeType for Ptr<T> {
    type ExpandType = PtrExpand<T>;
}
impl<T> CubeDebug for PtrExpand<T> {}
impl<T> ExpandTypeClone for PtrExpand<T> {
    fn clone_unchecked(&self) -> Self {
        *self
    }
}
impl<T> IntoExpand for PtrExpand<T> {
    type Expand = Self;
    fn into_expand(self, _: &Scope) -> Self {
        self
    }
}
impl<T> IntoMut for PtrExpand<T> {
    fn into_mut(self, _: &Scope) -> Self {
        self
    }
}
impl<T> AsRefExpand for PtrExpand<T> {
    fn __expand_ref_method(&self, _: &Scope) -> &Self {
        self
    }
}
impl<T> AsMutExpand for PtrExpand<T> {
    fn __expand_ref_mut_method(&mut self, _: &Scope) -> &mut Self {
        self
    }
}
