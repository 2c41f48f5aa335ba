//! The functions that `rowfold-capi` exports, and its tables of enumerations.

use crate::functions::{Function, Kind, Parameter, Passing};
use crate::types::Types;
use crate::{Interface, Vendor, join};
use std::collections::BTreeMap;

/// The Rust source of the exports. Each wraps its arguments in the types of `rowfold-capi`'s `arguments` module, and
/// runs the code of its description.
pub fn exports() -> String {
    let interface = Interface::new();
    let versions = join(Vendor::BOTH, ", ", |vendor| format!("{:?}", vendor.version()));
    let functions = join(&interface.functions, "\n", export);
    format!("pub(crate) const VERSIONS: [[i32; 3]; 2] = [{versions}];\n{}\n{functions}", tables(&interface.types))
}

fn tables(types: &Types) -> String {
    let keys: BTreeMap<_, _> =
        types.enumerations.iter().map(|enumeration| (enumeration.key, enumeration.rust)).collect();
    join(keys, "\n", |(key, rust)| {
        let lists = join(Vendor::BOTH, ", ", |vendor| {
            let own = types.enumerations_of(vendor).filter(|enumeration| enumeration.key == key);
            let members = join(own.flat_map(|enumeration| &enumeration.members), ", ", |member| {
                let value = member.value.map_or("None".into(), |value| format!("Some({rust}::{value})"));
                format!("Member {{ number: {}, value: {value}, name: c\"{}\" }}", member.number, member.name)
            });
            format!("&[{members}]")
        });
        format!("pub(crate) const {}: Table<{rust}> = Table([{lists}]);", key.to_uppercase())
    })
}

fn export(function: &Function) -> String {
    let Function { vendor, name, parameters, code, .. } = function;
    let signature = join(parameters, ", ", |parameter| format!("{}: {}", parameter.rust_name, foreign_type(parameter)));
    let wrapping = join(parameters, "\n", |parameter| format!("let {} = {};", parameter.rust_name, wrapped(parameter)));
    let required = parameters.iter().filter(|parameter| parameter.passing == Passing::RequiredAnswer);
    let checks = join(required, "\n", |parameter| format!("{}.require()?;", parameter.rust_name));
    let precision = join(function.precision, "", |precision| {
        format!("const PRECISION: ValueType = ValueType::{};", precision.rust)
    });
    let (returns, body) = match &function.returns {
        None => ("c_int", format!("status::guard(VENDOR, \"{name}\", &|| {{\n{checks}\n{code}\n}})")),
        Some(Kind::Enumeration(enumeration)) => {
            ("c_int", format!("{}.number(VENDOR, {code}).unwrap_or_default()", enumeration.key.to_uppercase()))
        }
        Some(_) => ("*const c_char", code.clone()),
    };
    format!(
        "/// `{name}`.\n///\n/// # Safety\n/// As the vendor documents.\n#[unsafe(no_mangle)]\n\
         pub unsafe extern \"C\" fn {}({signature}) -> {returns} {{\n\
         const VENDOR: Vendor = Vendor::{vendor:?};\n{precision}\n{wrapping}\n{body}\n}}\n",
        function.inner_name()
    )
}

fn foreign_type(parameter: &Parameter) -> String {
    let value = match parameter.kind {
        Kind::Int | Kind::Enumeration(_) => "c_int",
        Kind::Long => "i64",
        Kind::Size => "usize",
        Kind::Stream | Kind::Object(_) | Kind::Pointer { .. } => "*mut c_void",
    };
    if parameter.passing == Passing::Value { value.into() } else { format!("*mut {value}") }
}

fn wrapped(Parameter { name, rust_name, kind, passing }: &Parameter) -> String {
    let arguments = format!("\"{name}\", {rust_name}");
    match (kind, passing) {
        (Kind::Enumeration(enumeration), Passing::Value) => {
            format!("{}.choice(VENDOR, {arguments})", enumeration.key.to_uppercase())
        }
        (Kind::Enumeration(enumeration), _) => {
            format!("{}.answer(VENDOR, unsafe {{ Answer::new({arguments}) }})", enumeration.key.to_uppercase())
        }
        (Kind::Int | Kind::Long, Passing::Value) => format!("Integer::new({arguments})"),
        (Kind::Size | Kind::Stream, Passing::Value) => rust_name.clone(),
        (Kind::Object(object), Passing::Value) => format!("unsafe {{ Object::<{}>::new({arguments}) }}", object.rust),
        (Kind::Pointer { .. }, Passing::Value) => format!("unsafe {{ Array::new({arguments}) }}"),
        _ => format!("unsafe {{ Answer::new({arguments}) }}"),
    }
}
