//! Go's `time.ParseDuration` and `Duration.String`:
//! <https://github.com/golang/go/blob/go1.26.0/src/time/format.go> and `time.go` beside it.

use std::time::Duration;

use super::{decimal, sign};

const SECOND: u64 = 1_000_000_000;
const LIMIT: u64 = 1 << 63;

/// Whether `sent` is what a Go client prints after reading `stored` as a duration.
pub fn respelled(stored: &str, sent: &str) -> bool {
    parse(stored).is_some_and(|nanos| format(nanos) == sent)
}

/// A duration that is not negative, such as a flag's value or a request's `timeout`.
pub fn span(text: &str) -> Option<Duration> {
    u64::try_from(parse(text)?).ok().map(Duration::from_nanos)
}

/// The duration in nanoseconds.
pub fn parse(text: &str) -> Option<i64> {
    let (negative, mut rest) = sign(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0u64;
    loop {
        let (whole, fraction, tail) = decimal(rest)?;
        let (name, tail) = tail.split_at(
            tail.find(|c: char| c == '.' || c.is_ascii_digit())
                .unwrap_or(tail.len()),
        );
        let unit = unit(name)?;
        let whole = if whole.is_empty() {
            0
        } else {
            whole.parse::<u64>().ok()?
        };
        let term = whole
            .checked_mul(unit)?
            .checked_add(part_of(unit, fraction))?;
        total = total.checked_add(term).filter(|total| *total <= LIMIT)?;
        rest = tail;
        if rest.is_empty() {
            let total = i128::from(total);
            return i64::try_from(if negative { -total } else { total }).ok();
        }
    }
}

fn unit(name: &str) -> Option<u64> {
    Some(match name {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
        _ => return None,
    })
}

/// Go keeps the digits that fit in 63 bits and scales them in floating point, so its rounding has
/// to be ours.
fn part_of(unit: u64, fraction: &str) -> u64 {
    let mut kept = 0u64;
    let mut scale = 1f64;
    for digit in fraction.bytes() {
        let longer = kept
            .checked_mul(10)
            .and_then(|tens| tens.checked_add(u64::from(digit - b'0')));
        let Some(longer) = longer.filter(|longer| *longer <= LIMIT) else {
            break;
        };
        kept = longer;
        scale *= 10.0;
    }
    (kept as f64 * (unit as f64 / scale)) as u64
}

/// The text that Go prints for this many nanoseconds.
pub fn format(nanos: i64) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let size = nanos.unsigned_abs();
    let minutes = size / (60 * SECOND);
    let seconds = scaled(size % (60 * SECOND), 9);
    match size {
        0 => "0s".to_owned(),
        1..1_000 => format!("{sign}{size}ns"),
        1_000..1_000_000 => format!("{sign}{}\u{b5}s", scaled(size, 3)),
        1_000_000..SECOND => format!("{sign}{}ms", scaled(size, 6)),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

fn scaled(value: u64, places: usize) -> String {
    let unit = 10u64.pow(places as u32);
    let text = format!("{}.{:0places$}", value / unit, value % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
