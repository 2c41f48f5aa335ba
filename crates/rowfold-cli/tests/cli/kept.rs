//! Masks, thresholds, top-k, semirings and the Galerkin product.

use crate::{Shell, text};

/// With `corner`, which stores a zero at (1, 2), and `top`, the pattern of the first row.
fn shell() -> Shell {
    let shell = Shell::new();
    shell.matrix("corner", "real", "2 2 1\n1 2 0\n");
    shell.matrix("top", "pattern", "2 2 2\n1 1\n1 2\n");
    shell
}

#[test]
fn a_product_keeps_what_its_options_ask_for() {
    let shell = shell();
    // a·a = [1 8]
    //       [. 9]
    for (options, body) in [
        ("--mask corner", "2 2 1\n1 2 8\n"),
        ("--mask z", "2 2 2\n1 1 1\n2 2 9\n"),
        ("--mask a --exclude - < top", "2 2 1\n2 2 9\n"),
        ("--exclude corner --add a --beta 2", "2 2 2\n1 1 3\n2 2 15\n"),
        ("--mask top --exclude z --add a", "2 2 1\n1 2 10\n"),
        ("--above 8", "2 2 1\n2 2 9\n"),
        ("--above -8 --alpha -1", "2 2 1\n1 1 -1\n"),
        ("--top-k 1", "2 2 2\n1 2 8\n2 2 9\n"),
        ("--top-k 1 --exclude corner", "2 2 2\n1 1 1\n2 2 9\n"),
        ("--semiring min_plus", "2 2 3\n1 1 2\n1 2 3\n2 2 6\n"),
        ("--semiring max-min", "2 2 3\n1 1 1\n1 2 2\n2 2 3\n"),
        ("--semiring or_and", "2 2 3\n1 1 1\n1 2 1\n2 2 1\n"),
        ("--semiring plus_pair --above 1", "2 2 1\n1 2 2\n"),
    ] {
        assert_eq!(shell.output(&format!("rowfold multiply a a {options}")), text("real", body), "{options}");
        let entries = body.lines().count() - 1;
        assert_eq!(shell.output(&format!("rowfold multiply a a --count {options}")), format!("{entries}\n"));
    }
}

#[test]
fn a_small_part_of_a_vast_product_needs_little_memory() {
    let shell = Shell::new();
    let ones: String = (1..=50_000).map(|row| format!("{row} 1 1\n")).collect();
    shell.matrix("column", "real", &format!("50000 1 50000\n{ones}"));
    shell.matrix("place", "pattern", "50000 50000 1\n50000 7\n");
    let script = "ulimit -v 4000000; rowfold multiply column column --transpose-b --mask place --threads 2";
    assert_eq!(shell.output(script), text("real", "50000 50000 1\n50000 7 1\n"));
}

#[test]
fn bad_settings_say_what_is_wrong() {
    let shell = shell();
    for (options, status, message) in [
        ("--mask wide", 1, "their product is 2×2, but the mask is 2×3"),
        ("--mask a --exclude wide", 1, "but the excluded mask is 2×3"),
        ("--top-k 0", 1, "at least 1, not 0"),
        ("--top-k -1", 2, "--top-k"),
        ("--above nan", 1, "the threshold is NaN"),
        ("--semiring tropical", 2, "there are plus_times, min_plus"),
        ("--add z --top-k 1", 1, "complex values have no order"),
        ("--alpha 2i --semiring min_plus", 1, "complex values have no order"),
    ] {
        shell.assert_fails(&format!("rowfold multiply a a {options}"), status, message);
    }
}

#[test]
fn a_galerkin_product_takes_the_plain_transpose_or_a_restriction() {
    let shell = shell();
    let coarse = text("real", "3 3 7\n1 1 1\n1 2 6\n1 3 2\n2 2 27\n3 1 2\n3 2 12\n3 3 4\n");
    assert_eq!(shell.output("rowfold galerkin a wide"), coarse);
    assert_eq!(shell.output("rowfold galerkin a wide --count"), "7\n");
    assert_eq!(shell.output("rowfold galerkin a wide --restrict top"), text("real", "2 3 3\n1 1 1\n1 2 15\n1 3 2\n"));
    assert_eq!(shell.output("rowfold galerkin a z"), text("complex", "2 2 3\n1 1 -1 0\n1 2 0 4\n2 2 12 0\n"));
    shell.assert_fails("rowfold galerkin wide a", 1, "A is 2×3 and P is 2×2");
    shell.assert_fails("rowfold galerkin a a --restrict wide", 1, "needs 2 columns in R, and R is 2×3");
}
