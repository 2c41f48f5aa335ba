//! α and β on the command line.

use rowfold::Complex64;

/// Parses `2`, `-1e-3`, `1+2i`, `-j`, or `(1+2j)` as Python prints it.
pub fn parse(text: &str) -> Result<Complex64, String> {
    let text = text.trim();
    let text = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
    // The real parser goes first: the complex one takes the "i" of "inf" for the imaginary unit.
    let value = text.parse::<f64>().map(Complex64::from).ok().or_else(|| text.parse().ok());
    match value {
        Some(value) if value.is_infinite() && !text.to_ascii_lowercase().contains("inf") => {
            Err("too large for a 64-bit float".into())
        }
        Some(value) => Ok(value),
        None if text.contains(',') => Err("write a decimal point, not a comma, as in 0.5 or 1+0.5i".into()),
        None => Err("expected a number such as 2, -0.5 or 1+2i".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_and_complex_spellings_parse() {
        let inf = f64::INFINITY;
        let cases = [("-2", -2.0, 0.0), ("-1e-3+2e+1i", -0.001, 20.0), ("-j", 0.0, -1.0), ("(1-2j)", 1.0, -2.0)];
        for (text, re, im) in cases.into_iter().chain([("-inf", -inf, 0.0)]) {
            assert_eq!(parse(text), Ok(Complex64::new(re, im)), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "0,5", "two", "1e999", "1+2", "1+2i+3", "é+é"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
