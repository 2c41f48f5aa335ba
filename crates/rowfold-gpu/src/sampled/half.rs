//! The 16-bit types, held in the low half of a word. Converting them here needs no vendor header.

use crate::Dialect;
use crate::jit::target;
use cubecl::prelude::*;
use rowfold_core::ElementType;

const F32_INFINITY: u32 = 0x7f80_0000;
/// The difference between the exponent biases of `f32` and f16, in place.
const REBIAS: u32 = 112 << 23;
/// 2⁻¹⁴, the least normal f16.
const LEAST_NORMAL: u32 = 113 << 23;
/// 2¹⁶, past every finite f16.
const OVERFLOW: u32 = 143 << 23;
/// 2¹¹², which takes an f16's exponent to an `f32`'s, subnormals included.
const RESCALE: u32 = 239 << 23;
/// ½, whose last place is that of the subnormal f16.
const HALF: u32 = 126 << 23;

/// The value of the low 16 bits.
#[cube]
#[allow(unused_assignments)]
pub fn widen(bits: u32, #[comptime] element: ElementType) -> f32 {
    let target = target().comptime();
    let mut wide = 0.0f32;
    if comptime![element == ElementType::Bf16] {
        wide = f32::reinterpret(bits << 16);
    } else if comptime![target.dialect == Dialect::Cuda] {
        let narrow = u16::cast_from(bits);
        gpu_asm!("cvt.f32.f16 {wide}, {narrow};", wide = out(_) wide, narrow = in(_) narrow, options(pure, nomem));
    } else {
        let magnitude = (bits & 0x7fff) << 13;
        let finite = fma(f32::reinterpret(magnitude), f32::reinterpret(RESCALE.runtime()), 0.0f32);
        let special = select(bits & 0x7c00 == 0x7c00, F32_INFINITY.runtime(), 0u32);
        wide = f32::reinterpret(u32::reinterpret(finite) | special | (bits & 0x8000) << 16);
    }
    wide
}

/// The nearest 16-bit value, with ties to even.
#[cube]
#[allow(unused_assignments)]
pub fn narrow(value: f32, #[comptime] element: ElementType) -> u32 {
    let bits = u32::reinterpret(value);
    let magnitude = bits & 0x7fff_ffff;
    let mut rounded = 0u32;
    if comptime![element == ElementType::Bf16] {
        rounded = drop_bits(magnitude, 16u32);
    } else if magnitude < LEAST_NORMAL {
        rounded = u32::reinterpret(f32::reinterpret(magnitude) + 0.5f32) - HALF;
    } else {
        rounded = drop_bits(magnitude.min(OVERFLOW) - REBIAS, 13u32);
    }
    select(magnitude > F32_INFINITY, 0x7fffu32, rounded) | (bits >> 16) & 0x8000
}

#[cube]
fn drop_bits(bits: u32, #[comptime] count: u32) -> u32 {
    (bits + comptime![(1u32 << (count - 1)) - 1] + ((bits >> count) & 1)) >> count
}
