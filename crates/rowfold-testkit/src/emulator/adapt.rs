//! Rewrites a kernel's source where the prelude's macros cannot, keeping each line at its number.
//!
//! CubeCL writes one operation a statement and gives every address a name. So it is enough to follow those names from
//! the pointer arguments and from shared memory, and to put a check before each statement that uses one.

use std::collections::HashMap;

/// The symbol that runs one thread of a library's kernel.
pub const ENTRY: &str = "rowfold_emulator_entry";

/// What a check names in place of an argument's number, for shared memory.
pub const SHARED: u32 = u32::MAX;

/// The C++ for the host that stands for the HIP source of the kernel called `name`.
pub fn adapt(name: &str, source: &str, lanes: usize) -> String {
    let mut text = format!("#define LANES {lanes}\n{}\n#line 1 \"{name}\"\n", include_str!("prelude.hpp"));
    let mut origins = HashMap::new();
    for piece in source.split_inclusive([';', '{', '}', '\n']) {
        text += &adapt_statement(name, piece, &mut origins);
    }
    let parameters = "emulator::Thread* thread, const emulator::Word* words";
    text + &format!("extern \"C\" void {ENTRY}({parameters}) {{ emulator::call(kernel_, thread, words); }}\n")
}

/// `origins` tells, for each named address so far, the argument that it points into.
fn adapt_statement<'a>(name: &str, statement: &'a str, origins: &mut HashMap<&'a str, u32>) -> String {
    if statement.starts_with("extern \"C\" __global__")
        && let Some((_, parameters)) = statement.split_once(&format!(" {name}("))
    {
        let pointers = parameters.split(',').filter(|parameter| parameter.contains('*'));
        origins.extend(pointers.filter_map(|parameter| names(parameter).last()).zip(0..));
        return format!("static void kernel_(emulator::Thread* const thread_, {parameters}");
    }
    if statement.starts_with("extern __shared__")
        && let Some(array) = names(statement).last()
    {
        origins.insert(array, SHARED);
        return format!("char* const {array} = thread_->shared;");
    }
    let Some((left, right)) = statement.trim_start().split_once(" = ") else { return statement.into() };
    let first_address = |text| names(text).find_map(|name| Some((name, *origins.get(name)?)));
    let (access, found) = if left.starts_with('*') {
        ("WRITE", first_address(left))
    } else {
        let found = first_address(right);
        match right {
            _ if right.starts_with('*') => ("READ", found),
            _ if right.starts_with("atomic") => ("ATOMIC", found),
            _ if right.starts_with("reinterpret_cast<volatile ") => ("POLLED_READ", found),
            _ => {
                origins.extend(names(left).last().filter(|_| left.contains('*')).zip(found.map(|(_, origin)| origin)));
                return statement.into();
            }
        }
    };
    match found {
        Some((address, origin)) => format!("EMULATOR_{access}({address}, {origin}u); {statement}"),
        None => statement.into(),
    }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|name| !name.is_empty())
}
