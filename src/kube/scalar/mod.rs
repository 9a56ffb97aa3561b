//! Values that have more than one spelling, read as Kubernetes and Go read them.

pub mod duration;
pub mod quantity;
pub mod time;

/// Splits `text` after its leading ASCII digits.
fn digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Splits a leading `12.5` into `("12", "5", rest)`. Either side of the point may be empty, but not
/// both.
fn decimal(text: &str) -> Option<(&str, &str, &str)> {
    let (whole, rest) = digits(text);
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
    (whole.len() + fraction.len() > 0).then_some((whole, fraction, rest))
}

/// Takes off a leading sign, and says whether it was a minus.
fn sign(text: &str) -> (bool, &str) {
    (
        text.starts_with('-'),
        text.strip_prefix(['-', '+']).unwrap_or(text),
    )
}
