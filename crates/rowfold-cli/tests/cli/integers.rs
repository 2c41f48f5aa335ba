//! Integer files give exact integers, or an error.

use crate::{Shell, text};

const ADVICE: &str = "exact only below 2**53; add --values f64 for a rounded result";

#[test]
fn integer_operands_and_whole_scalars_give_an_integer_file() {
    let shell = Shell::new();
    shell.matrix("n", "integer", "1 1 1\n1 1 94906265\n");
    shell.matrix("zero", "integer", "1 1 1\n1 1 0\n");
    shell.matrix("one", "pattern", "1 1 1\n1 1\n");
    for (arguments, field, value) in [
        ("multiply n n", "integer", "9007199136250225"),
        ("convert n", "integer", "94906265"),
        ("add n one --beta -5", "integer", "94906260"),
        ("galerkin n one", "integer", "94906265"),
        ("sddmm one n one --alpha 2", "integer", "189812530"),
        ("multiply zero one --alpha -1", "integer", "0"),
        ("multiply n one --alpha 0.5", "real", "47453132.5"),
        ("multiply n one --values f64", "real", "94906265"),
        ("multiply one one --mask n", "real", "1"),
    ] {
        let expected = text(field, &format!("1 1 1\n1 1 {value}\n"));
        assert_eq!(shell.output(&format!("rowfold {arguments}")), expected, "{arguments}");
    }
}

#[test]
fn an_integer_that_would_be_rounded_is_refused_unless_floats_are_asked_for() {
    let shell = Shell::new();
    shell.matrix("n", "integer", "1 1 1\n1 1 94906267\n");
    shell.matrix("long", "integer", "1 1 1\n1 1 9007199254740993\n");
    shell.matrix("repeats", "integer", "1 1 3\n1 1 9007199254740991\n1 1 2\n1 1 -9007199254740991\n");
    for arguments in
        ["multiply n n", "sddmm n n n", "convert long", "convert repeats", "sddmm n repeats n", "add repeats n"]
    {
        shell.assert_fails(&format!("rowfold {arguments}"), 1, ADVICE);
        assert!(shell.output(&format!("rowfold {arguments} --values f64")).contains("real general"));
    }
    assert!(shell.run("rowfold convert long --values f64").2.contains("long: 1 of the integers"));
    assert_eq!(shell.output("rowfold multiply long long --count"), "1\n");
}
