//! The functions of the description.
//!
//! ```text
//! NAME... (TYPE PARAMETER, ...) [-> TYPE]
//!     Rust code that does the work, and sees each parameter in lower case
//! ```
//!
//! - `?` in a name stands for the four precisions. The code finds its own in `PRECISION`, and its vendor in `VENDOR`.
//! - A name with `{Const}` or `{const_}` exists with and without that part, and its types follow it.
//! - A type is a key of `types.txt`, a group, or one of the words in [`Kind::parse`]. With `&` or `?` before it, the
//!   parameter points to an answer on the host. `&` refuses null before the code runs, and `?` leaves that to the code.
//! - `group KEY (PARAMETERS)` names several parameters at once, and its code turns them into one value. `@` stands
//!   for the name that the group is used with.
//! - hipSPARSE has a parameter's name in camel case, or else the name after a `/`.

use crate::types::{Enumeration, Object, Types};
use crate::{Vendor, entries};
use std::collections::HashMap;

/// One exported function.
pub struct Function {
    pub vendor: Vendor,
    pub name: String,
    pub precision: Option<Precision>,
    pub parameters: Vec<Parameter>,
    /// Absent for a status.
    pub returns: Option<Kind>,
    pub code: String,
}

/// A value type, as each language names it.
#[derive(Clone, Copy)]
pub struct Precision {
    letter: &'static str,
    pub rust: &'static str,
    pub hip: &'static str,
    pub roc: &'static str,
    pub fortran: &'static str,
}

#[rustfmt::skip]
const PRECISIONS: [Precision; 4] = [
    Precision { letter: "s", rust: "F32", hip: "float", roc: "float", fortran: "real(c_float)" },
    Precision { letter: "d", rust: "F64", hip: "double", roc: "double", fortran: "real(c_double)" },
    Precision { letter: "c", rust: "C32", hip: "hipComplex", roc: "rocsparse_float_complex", fortran: "complex(c_float_complex)" },
    Precision { letter: "z", rust: "C64", hip: "hipDoubleComplex", roc: "rocsparse_double_complex", fortran: "complex(c_double_complex)" },
];

pub struct Parameter {
    /// In C and Fortran.
    pub name: String,
    pub rust_name: String,
    pub kind: Kind,
    pub passing: Passing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Value,
    Answer,
    RequiredAnswer,
}

#[derive(Clone)]
pub enum Kind {
    Int,
    Long,
    Size,
    Stream,
    Object(Object),
    Enumeration(Enumeration),
    Pointer { to: Target, constant: bool },
}

/// What a pointer leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Anything,
    Text,
    Indices,
    Values,
    /// Values in two dimensions.
    Matrix,
    /// One value, wherever the pointer mode says.
    Scalar,
    /// One integer, likewise.
    Count,
}

impl Kind {
    fn parse(word: &str, vendor: Vendor, types: &Types) -> Self {
        let pointer = |to| Self::Pointer { to, constant: word.starts_with("const_") };
        match word {
            "int" => Self::Int,
            "long" => Self::Long,
            "size" => Self::Size,
            "stream" => Self::Stream,
            "array" | "const_array" => pointer(Target::Anything),
            "indices" | "const_indices" => pointer(Target::Indices),
            "values" | "const_values" => pointer(Target::Values),
            "text" => pointer(Target::Text),
            "count" => pointer(Target::Count),
            "matrix" => Self::Pointer { to: Target::Matrix, constant: true },
            "scalar" => Self::Pointer { to: Target::Scalar, constant: true },
            _ => {
                let object = types.objects_of(vendor).find(|object| object.key == word).copied();
                let enumeration = types.enumerations_of(vendor).find(|enumeration| enumeration.key == word).cloned();
                let kind = object.map(Self::Object).or(enumeration.map(Self::Enumeration));
                kind.unwrap_or_else(|| panic!("{vendor:?} has no type {word}"))
            }
        }
    }
}

/// Each group's parameters and code.
type Groups = HashMap<&'static str, (&'static str, String)>;

pub fn parse(text: &'static str, types: &Types) -> Vec<Function> {
    let (mut functions, mut groups) = (Vec::new(), Groups::new());
    for (head, body) in entries(text) {
        let (names, rest) = head.split_once(" (").expect("a function has parameters");
        let (parameters, returns) = rest.split_once(')').expect("the parameters end");
        if let Some(key) = names.strip_prefix("group ") {
            groups.insert(key, (parameters, body.join("\n")));
            continue;
        }
        for template in names.split(' ') {
            let vendor = Vendor::of(template);
            for (name, qualifier, precision) in forms(template, vendor) {
                let returns = returns.strip_prefix(" -> ").map(|word| Kind::parse(word, vendor, types));
                let mut function =
                    Function { vendor, name, precision, parameters: Vec::new(), returns, code: String::new() };
                function.add_parameters(&parameters.replace("{const_}", qualifier), &groups, types);
                function.code += &body.join("\n");
                functions.push(function);
            }
        }
    }
    functions
}

/// The names that a template stands for, each with what replaces `{const_}` in its types, and its precision.
fn forms(template: &str, vendor: Vendor) -> Vec<(String, &'static str, Option<Precision>)> {
    if let Some((before, rest)) = template.split_once('{') {
        let (part, after) = rest.split_once('}').expect("a brace is closed");
        return vec![(format!("{before}{after}"), "", None), (format!("{before}{part}{after}"), "const_", None)];
    }
    if !template.contains('?') {
        return vec![(template.into(), "", None)];
    }
    let name = |letter: &str| template.replace('?', vendor.pick(&letter.to_uppercase(), letter));
    PRECISIONS.map(|precision| (name(precision.letter), "", Some(precision))).into()
}

impl Function {
    /// The name under which `rowfold-capi` exports it.
    pub fn inner_name(&self) -> String {
        format!("rowfold_capi_{}", self.name)
    }

    fn add_parameters(&mut self, list: &str, groups: &Groups, types: &Types) {
        for (word, name) in list.split(", ").filter_map(|parameter| parameter.split_once(' ')) {
            let (name, hip_name) = name.split_once('/').unwrap_or((name, name));
            let rust_name = name.to_lowercase();
            if let Some((parameters, code)) = groups.get(word) {
                self.add_parameters(&parameters.replace('@', name), groups, types);
                self.code += &format!("let {rust_name} = {};\n", code.replace('@', &rust_name));
                continue;
            }
            let (passing, word) = match word.split_at(1) {
                ("&", word) => (Passing::RequiredAnswer, word),
                ("?", word) => (Passing::Answer, word),
                _ => (Passing::Value, word),
            };
            let (name, kind) =
                (self.vendor.pick(camel_case(hip_name), name.into()), Kind::parse(word, self.vendor, types));
            self.parameters.push(Parameter { name, rust_name, kind, passing });
        }
    }
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}
