//! Host values that a kernel can take.

use super::launch::Arguments;
use super::source::Declaration;
use cubecl::prelude::*;

/// A host value that arrives in a kernel as the same type.
pub trait Argument: Copy + Send + Sync + 'static {
    /// What the kernel's expansion receives.
    type Declared;
    /// Adds parameters to a kernel.
    fn declare(&self, declaration: &Declaration) -> Self::Declared;
    /// Adds their values to a launch, in the same order.
    fn pack(&self, arguments: &mut Arguments);
}

macro_rules! integer_argument {
    ($($integer:ty),*) => {$(
        impl Argument for $integer {
            type Declared = NativeExpand<Self>;
            fn declare(&self, declaration: &Declaration) -> Self::Declared {
                Self::__expand_cast_from::<u64>(&declaration.scope, declaration.next_scalar())
            }
            fn pack(&self, arguments: &mut Arguments) {
                arguments.scalars.push(*self as u64);
            }
        }
    )*};
}
integer_argument!(bool, u32, u64, usize);

impl Argument for () {
    type Declared = ();
    fn declare(&self, _: &Declaration) {}
    fn pack(&self, _: &mut Arguments) {}
}

impl<Head: Argument, Tail: Argument> Argument for (Head, Tail) {
    type Declared = (Head::Declared, Tail::Declared);
    fn declare(&self, declaration: &Declaration) -> Self::Declared {
        (self.0.declare(declaration), self.1.declare(declaration))
    }
    fn pack(&self, arguments: &mut Arguments) {
        self.0.pack(arguments);
        self.1.pack(arguments);
    }
}

/// Defines a struct of [`Argument`]s that the host fills in and a kernel takes by value.
macro_rules! kernel_struct {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(CubeType, Clone, Copy)]
        #[expand(derive(Clone, Copy))]
        $visibility struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl $crate::jit::Argument for $name {
            type Declared = <Self as CubeType>::ExpandType;
            fn declare(&self, declaration: &$crate::jit::Declaration) -> Self::Declared {
                Self::Declared { $($field: self.$field.declare(declaration),)* }
            }
            fn pack(&self, arguments: &mut $crate::jit::Arguments) {
                $(self.$field.pack(arguments);)*
            }
        }
    };
}
pub(crate) use kernel_struct;
