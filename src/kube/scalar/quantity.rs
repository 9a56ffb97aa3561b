//! Kubernetes quantities, in exact arithmetic.
//!
//! Matches `ParseQuantity` and `MarshalJSON` in
//! <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/api/resource/quantity.go>, except
//! that it reads neither text without a digit (apimachinery takes `m` for zero) nor a value past
//! `i64::MAX`, which apimachinery may cap.

use super::{decimal, sign};

const MOST_NANOS: u128 = i64::MAX as u128 * NANOS_PER_UNIT;

const NANOS_PER_UNIT: u128 = 1_000_000_000;
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Whether both texts are quantities of the same value.
pub fn same(a: &str, b: &str) -> bool {
    nanos(a).is_some_and(|value| nanos(b) == Some(value))
}

/// What a Go program writes for a quantity that it has read as `text`: `4` for `4000m`.
pub fn as_go_writes(text: &str) -> Option<String> {
    let value = nanos(text)?;
    let (whole, fraction, suffix) = decimal(sign(text).1)?;
    if is_kept_as_read(whole, fraction, suffix) {
        return Some(text.to_owned());
    }
    let sign = if value < 0 { "-" } else { "" };
    Some(format!("{sign}{}", canonical(value.unsigned_abs(), suffix)))
}

/// `ParseQuantity` keeps a short text that looks canonical at a glance, such as `1.500` or `+1Gi`.
fn is_kept_as_read(whole: &str, fraction: &str, suffix: &str) -> bool {
    let Some((power_of_ten, power_of_two)) = scale(suffix) else {
        return false;
    };
    let whole = whole.trim_start_matches('0');
    if whole.is_empty() {
        return false;
    }
    if power_of_two > 0 {
        let is_short = whole.len() + power_of_two as usize * 3 / 10 <= 14;
        return fraction.is_empty()
            && is_short
            && whole
                .parse()
                .is_ok_and(|count: u64| !count.is_multiple_of(8));
    }
    let digits = format!("{whole}{fraction}");
    let power = i64::from(power_of_ten) - fraction.len() as i64;
    digits.len() <= 18 && power >= -9 && power % 3 == 0 && !digits.ends_with("000")
}

/// A whole number, with the largest suffix of the same family as `suffix`: `CanonicalizeBytes`.
fn canonical(nanos: u128, suffix: &str) -> String {
    if nanos == 0 {
        return "0".to_owned();
    }
    if BINARY.contains(&suffix)
        && nanos >= 1024 * NANOS_PER_UNIT
        && nanos.is_multiple_of(NANOS_PER_UNIT)
    {
        return match without_factors(nanos / NANOS_PER_UNIT, 1024) {
            (count, 0) => count.to_string(),
            (count, step) => format!("{count}{}", BINARY[step - 1]),
        };
    }
    let (count, step) = without_factors(nanos, 1000);
    let is_exponent = !DECIMAL.contains(&suffix) && !BINARY.contains(&suffix);
    match step as i32 * 3 - 9 {
        power if is_exponent && power != 0 => format!("{count}e{power}"),
        _ => format!("{count}{}", DECIMAL[step]),
    }
}

/// Divides by `base` for as long as nothing remains, and says how often that was.
fn without_factors(mut value: u128, base: u128) -> (u128, usize) {
    let mut times = 0;
    while value.is_multiple_of(base) {
        value /= base;
        times += 1;
    }
    (value, times)
}

/// The value in units of `1n`, rounded away from zero.
pub fn nanos(text: &str) -> Option<i128> {
    let (negative, text) = sign(text);
    let (whole, fraction, suffix) = decimal(text)?;
    let (power_of_ten, power_of_two) = scale(suffix)?;

    // Long multiplication, least digit first, so that no digit of a long fraction is dropped before
    // rounding.
    let mut digits = whole
        .bytes()
        .chain(fraction.bytes())
        .rev()
        .map(|digit| u128::from(digit - b'0'));
    let mut place = i64::from(power_of_ten) + 9 - i64::try_from(fraction.len()).ok()?;
    let mut total = 0u128;
    let mut carry = 0u128;
    let mut remainder = false;
    while let Some(digit) = digits.next().or((carry > 0).then_some(0)) {
        let product = (digit << power_of_two) + carry;
        carry = product / 10;
        match (product % 10, u32::try_from(place)) {
            (0, _) => {}
            (digit, Ok(place)) => {
                total = total.checked_add(10u128.checked_pow(place)?.checked_mul(digit)?)?
            }
            (_, Err(_)) if place < 0 => remainder = true,
            (_, Err(_)) => return None,
        }
        place += 1;
    }
    let total = total
        .checked_add(u128::from(remainder))
        .filter(|total| *total <= MOST_NANOS)?;
    let total = i128::try_from(total).ok()?;
    Some(if negative { -total } else { total })
}

/// A suffix as a power of ten and a power of two.
fn scale(suffix: &str) -> Option<(i16, u32)> {
    if let Some(step) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((step as i16 * 3 - 9, 0));
    }
    if let Some(step) = BINARY.iter().position(|known| *known == suffix) {
        return Some((0, (step as u32 + 1) * 10));
    }
    Some((suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0))
}
