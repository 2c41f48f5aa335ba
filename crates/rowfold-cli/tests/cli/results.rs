//! What the commands compute and say.

use crate::{Shell, text};

#[test]
fn products_and_sums_follow_their_options() {
    let shell = Shell::new();
    for (arguments, field, body) in [
        ("multiply a a", "real", "2 2 3\n1 1 1\n1 2 8\n2 2 9\n"),
        ("multiply a a --transpose-a", "real", "2 2 4\n1 1 1\n1 2 2\n2 1 2\n2 2 13\n"),
        ("multiply wide wide --transpose-b --alpha -1e1", "integer", "2 2 2\n1 1 -50\n2 2 -90\n"),
        ("multiply wide wide --transpose-b --add a --beta -.5", "real", "2 2 3\n1 1 4.5\n1 2 -1\n2 2 7.5\n"),
        ("multiply z a", "complex", "2 2 3\n1 1 0 1\n1 2 0 2\n2 2 6 0\n"),
        ("multiply z z --transpose-a", "complex", "2 2 2\n1 1 -1 0\n2 2 4 0\n"),
        ("multiply a a --alpha -1+2i", "complex", "2 2 3\n1 1 -1 2\n1 2 -8 16\n2 2 -9 18\n"),
        ("multiply a a --add z", "complex", "2 2 3\n1 1 1 1\n1 2 8 0\n2 2 11 0\n"),
        ("add a a --beta -1", "real", "2 2 3\n1 1 0\n1 2 0\n2 2 0\n"),
        ("add a z --alpha 2 --transpose-a", "complex", "2 2 3\n1 1 2 1\n2 1 4 0\n2 2 8 0\n"),
    ] {
        assert_eq!(shell.output(&format!("rowfold {arguments}")), text(field, body), "{arguments}");
    }
}

#[test]
fn a_sampled_product_keeps_the_places_of_s() {
    let shell = Shell::new();
    assert_eq!(shell.output("rowfold sddmm wide a wide"), text("real", "2 3 3\n1 1 1\n1 3 2\n2 2 9\n"));
    let scaled = text("complex", "2 2 2\n1 1 2 -1\n2 2 16 0\n");
    assert_eq!(shell.output("rowfold sddmm z a - --alpha 2 --beta -1 < a"), scaled);
    shell.assert_fails("rowfold sddmm a wide wide", 1, "S is 2×2, X is 2×3 and Y is 2×3");
    shell.assert_fails("rowfold sddmm a - - < a", 1, "only one of S, X and Y");
}

#[test]
fn the_summary_is_one_line_and_a_small_job_stays_on_the_cpu() {
    let (_, output, summary) = Shell::new().run("rowfold --threads 3 multiply a a -o c");
    assert!(output.is_empty() && summary.lines().count() == 1, "{summary}");
    assert!(summary.starts_with("2 x 2, 3 entries, on cpu (3 threads) in "), "{summary}");
}

#[test]
fn every_device_and_thread_count_writes_the_same_bytes() {
    let shell = Shell::new();
    shell.output("rowfold generate rmat 9 | sed '5s/[^ ]*$/-nan/; 9s/[^ ]*$/inf/; 11s/[^ ]*$/-inf/' > g");
    let product = |options: &str| shell.output(&format!("rowfold multiply g g --alpha 0.3 --add g {options}"));
    let expected = product("--device cpu --threads 1");
    assert!(expected.contains(" nan\n") && expected == product("--threads 5"));
    let listed = shell.output("rowfold devices");
    for device in rowfold_testkit::devices(cfg!(feature = "gpu")) {
        if let rowfold_testkit::TestDevice::Card(card) = device {
            assert!(listed.contains(&card.info().name), "{listed}");
        }
    }
    for line in listed.lines() {
        assert!(expected == product(&format!("--device {}", line.split(' ').next().unwrap())), "{line}");
    }
}

#[test]
fn indices_widen_for_a_very_wide_operand() {
    let shell = Shell::new();
    shell.matrix("vast", "real", "2 5000000000000 2\n1 5000000000000 7\n2 1 1\n");
    let expected = text("real", "2 5000000000000 3\n1 1 2\n1 5000000000000 7\n2 1 3\n");
    assert_eq!(shell.output("ulimit -v 4000000; rowfold multiply a vast --threads 2"), expected);
}

#[test]
fn very_wide_operands_are_transposed_only_where_the_result_stays_small() {
    let shell = Shell::new();
    shell.matrix("x", "real", "2 3000000000 3\n1 5 2\n1 3000000000 3\n2 70 4\n");
    shell.matrix("y", "real", "2 3000000000 3\n1 6 9\n2 70 5\n2 3000000000 1\n");
    for (operands, body) in [("x x", "2 2 2\n1 1 13\n2 2 16\n"), ("x y --add a", "2 2 3\n1 1 1\n1 2 5\n2 2 23\n")] {
        let script = format!("ulimit -v 4000000; rowfold multiply {operands} --transpose-b --threads 2");
        assert_eq!(shell.output(&script), text("real", body));
    }
    shell.assert_fails("rowfold multiply x x --transpose-a", 1, "3000000000 rows, beyond the limit");
}

#[test]
fn a_count_may_pass_32_bits_and_such_a_product_fails_only_for_memory() {
    let shell = Shell::new();
    shell.output("rowfold generate uniform 1 46341 --degree 46341 -o row");
    assert_eq!(shell.output("rowfold multiply row row --transpose-a --count"), "2147488281\n");
    let capped = "ulimit -v 4000000; rowfold multiply row row --transpose-a --device cpu --threads 2";
    shell.assert_fails(capped, 1, "out of memory");
}

#[test]
fn absurd_headers_are_refused_under_a_memory_cap() {
    let shell = Shell::new();
    for sizes in ["9 9 99999999999999", "9 9 90000000000", "2000000000 9 1", "2000000000 2000000000 2000000000"] {
        shell.matrix("absurd", "real", &format!("{sizes}\n1 1 1\n"));
        shell.assert_fails("ulimit -v 4000000; rowfold info absurd", 1, "rowfold: absurd, line 2: ");
    }
}

#[test]
fn mistakes_are_named() {
    let shell = Shell::new();
    shell.matrix("cut", "real", "3 3 9\n");
    for (arguments, status, message) in [
        ("multiply a missing", 1, "rowfold: missing: No such file"),
        ("multiply a .", 1, "rowfold: .: Is a directory"),
        ("multiply a cut", 1, "2×2 and B is 3×3"),
        ("multiply a a --add wide", 1, "D is 2×3"),
        ("add a wide", 1, "equal shapes"),
        ("multiply a a --beta 2", 2, "--add"),
        ("multiply a a --alpha 0,5", 2, "decimal point"),
        ("multiply a a --device cuda:99", 1, "cuda"),
        ("multiply a a --device hip:99", 1, "hip"),
        ("multiply a a --device abacus", 1, "not a device"),
        ("multiply a a --threads 0", 1, "threads"),
        ("info a --plot spy.svg", 1, "must end in .png"),
        ("generate uniform 3 --degree 4", 1, "4 entries in 3 columns"),
    ] {
        shell.assert_fails(&format!("rowfold {arguments}"), status, message);
    }
}

#[test]
fn each_kind_is_generated_at_its_size() {
    let shell = Shell::new();
    let kinds = ["stencil3 3", "stencil5 3", "stencil9 3", "stencil7 3", "stencil27 3", "uniform 5 20", "rmat 0"];
    let sizes = kinds.map(|kind| shell.output(&format!("rowfold generate {kind} | sed -n 2p"))).concat();
    assert_eq!(sizes, "3 3 7\n9 9 33\n9 9 49\n27 27 135\n27 27 343\n5 20 40\n1 1 1\n");
}

#[test]
fn info_describes_uneven_rows() {
    let shell = Shell::new();
    shell.matrix("uneven", "pattern", "5 4 5\n1 1\n1 2\n1 4\n3 1\n4 4\n");
    let report = shell.output("rowfold info uneven");
    let expected = "row length  min 0, median 1, mean 1.00, max 3\nempty rows  2\nbandwidth   2 below, 3 above\n";
    assert!(report.ends_with(expected), "{report}");
}

#[test]
fn a_plot_has_ink_where_the_entries_are() {
    let shell = Shell::new();
    shell.matrix("none", "real", "0 0 0\n");
    shell.matrix("vast", "real", "2 5000000000000 1\n1 5000000000000 7\n");
    for name in ["none", "vast", "a"] {
        shell.output(&format!("rowfold info {name} --plot spy.png"));
    }
    let file = std::io::Cursor::new(std::fs::read(shell.folder().join("spy.png")).unwrap());
    let mut image = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; image.output_buffer_size().unwrap()];
    let side = image.next_frame(&mut pixels).unwrap().width as usize;
    let inked = |(down, across): (usize, usize)| pixels[3 * (side * down / 4 * side + side * across / 4)] < 128;
    assert_eq!([(1, 1), (1, 3), (3, 1), (3, 3)].map(inked), [true, true, false, true]);
}

#[test]
fn nonzeros_are_counted_alike_in_array_and_coordinate_files() {
    let shell = Shell::new();
    let array = "%%MatrixMarket matrix array complex general\n2 3\n0 1\n-0 0\n0 0\n0 0\nnan 0\n5e-324 0\n";
    std::fs::write(shell.folder().join("array"), array).unwrap();
    shell.matrix("listed", "real", "2 3 6\n1 1 1\n2 1 0\n1 2 4\n1 2 -4\n1 3 nan\n2 3 5e-324\n");
    for file in ["array", "listed"] {
        for (by, counts) in [("", "3\n"), ("--by row", "2\n1\n"), ("--by column", "1\n0\n2\n")] {
            assert_eq!(shell.output(&format!("rowfold nnz {file} {by}")), counts);
        }
    }
    shell.matrix("vast", "real", "1 3000000000000 1\n1 7 2\n");
    assert_eq!(shell.output("rowfold nnz vast"), "1\n");
    shell.assert_fails("rowfold nnz vast --by column", 1, "3000000000000 counts, beyond the limit");
}
