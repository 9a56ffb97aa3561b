//! RFC 3339 times.

use jiff::Timestamp;

/// Whether both texts name the same instant.
pub fn same(a: &str, b: &str) -> bool {
    parse(a).is_some_and(|instant| parse(b) == Some(instant))
}

/// Reads only the form that Go's `time.RFC3339` reads. jiff alone would also take `2026-01-01
/// 00:00Z` and leap seconds.
pub fn parse(text: &str) -> Option<Timestamp> {
    let (clock, rest) = text.split_at_checked(19)?;
    let zone = rest
        .strip_prefix('.')
        .map_or(rest, |fraction| super::digits(fraction).1);
    let zoned = zone == "Z" || has_shape(zone, "+00:00") || has_shape(zone, "-00:00");
    (has_shape(clock, "0000-00-00T00:00:00") && !clock.ends_with("60") && zoned)
        .then(|| text.parse().ok())?
}

/// Whether the text is `shape`, with any digit for each 0.
fn has_shape(text: &str, shape: &str) -> bool {
    let mut pairs = text.bytes().zip(shape.bytes());
    text.len() == shape.len()
        && pairs.all(|(byte, wanted)| byte == wanted || wanted == b'0' && byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_only_as_go_reads_them() {
        assert!(same(
            "2026-01-01T02:30:00+02:30",
            "2026-01-01T00:00:00.000Z"
        ));
        for text in [
            "2026-01-01 00:00:00Z",
            "2026-01-01T00:00Z",
            "2026-01-01T00:00:00",
            "2026-01-01T23:59:60Z",
            "2026-02-30T00:00:00Z",
            "2026-01-01T00:00:00Z[UTC]",
            "é",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
