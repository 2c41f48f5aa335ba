//! Turns atomics and warp reductions for CUDA from assembly into the compiler's own intrinsics.
//!
//! CubeCL writes atomic additions, minima and maxima as assembly on a generic address. That hides from the compiler
//! that the memory is shared or that the result is unused, so it cannot use the much faster instructions for those
//! cases. Nor does it know that all the lanes must reach a reduction written as assembly together.

/// CUDA source with intrinsics in place of each atomic operation and warp reduction that is written as assembly.
pub fn with_native_atomics(source: &str) -> String {
    source
        .lines()
        .map(|line| native_atomic(line).or_else(|| native_reduction(line)).unwrap_or_else(|| line.into()) + "\n")
        .collect()
}

fn native_reduction(line: &str) -> Option<String> {
    let (operation, rest) = line.strip_prefix("asm volatile(\"redux.sync.")?.split_once('.')?;
    let mut names = operand_names(rest);
    Some(format!("{} = __reduce_{operation}_sync(0xffffffffu, {});", names.next()?, names.next()?))
}

fn operand_names(operands: &str) -> impl Iterator<Item = &str> {
    operands.split('(').skip(1).filter_map(|rest| Some(rest.split_once(')')?.0))
}

fn native_atomic(line: &str) -> Option<String> {
    let (instruction, operands) = line.strip_prefix("asm volatile(\"atom.relaxed.")?.split_once(' ')?;
    let (operation, kind) = instruction.split_once('.')?;
    let function = match operation {
        "add" => "atomicAdd",
        "min" => "atomicMin",
        "max" => "atomicMax",
        _ => return None,
    };
    let integer = match kind {
        "u32" => "uint32_t",
        "u64" => "uint64_t",
        "s32" => "int32_t",
        "s64" => "int64_t",
        _ => return None,
    };
    let mut names = operand_names(operands);
    let (result, address, value) = (names.next()?, names.next()?, names.next()?);
    Some(format!("{result} = {function}(({integer}*){address}, ({integer}){value});"))
}

#[cfg(test)]
mod tests {
    use crate::jit::{Grid, Ptr, Types, launch};
    use crate::kernels::warp::{self, Reduce};
    use cubecl::prelude::*;
    use rowfold_core::IndexType;
    use rowfold_driver::Target;

    #[cube]
    fn update(narrow: Ptr<u32>, wide: Ptr<u64>) {
        narrow.atomic(0u32).fetch_add(warp::reduce::<u32>(UNIT_POS_X, Reduce::Or));
        wide.atomic(0u32).fetch_min(2u64);
        wide.atomic(1u32).fetch_max(3u64);
    }

    #[test]
    fn nothing_is_left_as_assembly() {
        let (types, grid) = (Types::pattern(IndexType::I32), Grid::new(1, 32));
        let launch = launch!(update, types, grid, (Ptr::<u32>::NULL, Ptr::<u64>::NULL), ());
        let source = launch.source(Target::cuda(90)).unwrap();
        assert!(!source.contains("asm"), "{source}");
        for call in ["__reduce_or_sync(", "atomicAdd((uint32_t*)", "atomicMin((uint64_t*)", "atomicMax((uint64_t*)"] {
            assert!(source.contains(call), "{source}");
        }
    }
}
