//! Ranges that a value is drawn from, written `6..30` or, for a fixed value, `20`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::seed::Random;

/// A closed range of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "Written")]
pub struct Span {
    /// The lowest value.
    pub low: f64,
    /// The highest value.
    pub high: f64,
}

impl Span {
    /// The range from `low` to `high`.
    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    /// Draws uniformly, to three decimals so that saved plans stay readable.
    pub fn draw(self, random: &mut Random) -> f64 {
        let value = self.low + (self.high - self.low) * random.random::<f64>();
        ((value * 1000.0).round() / 1000.0).clamp(self.low, self.high)
    }

    /// Refuses the setting `key` if it reaches outside `allowed`.
    pub fn require_within(self, key: &str, allowed: RangeInclusive<f64>) -> crate::Result<()> {
        if allowed.contains(&self.low) && allowed.contains(&self.high) {
            return Ok(());
        }
        Err(crate::Error::Setting(format!(
            "{key} is {self}, outside {} to {}",
            allowed.start(),
            allowed.end()
        )))
    }

    fn checked(low: f64, high: f64) -> Result<Self, String> {
        if low.is_finite() && high.is_finite() && low <= high {
            Ok(Self { low, high })
        } else {
            Err(format!("{low}..{high} is not a range from a lower to a higher finite number"))
        }
    }
}

impl From<f64> for Span {
    fn from(value: f64) -> Self {
        Self::new(value, value)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (low, high) = text.split_once("..").unwrap_or((text, text));
        // In `6...30` the third dot would otherwise start the number 0.30.
        match (low.trim().parse(), high.trim().parse()) {
            (Ok(low), Ok(high)) if !text.contains("...") => Self::checked(low, high),
            _ => Err(format!("`{text}` is neither a number nor a range such as 6..30")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.low == self.high {
            write!(f, "{}", self.low)
        } else {
            write!(f, "{}..{}", self.low, self.high)
        }
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number or a range such as \"6..30\"")]
enum Written {
    Number(f64),
    Pair([f64; 2]),
    Text(String),
}

impl TryFrom<Written> for Span {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Number(value) => Self::checked(value, value),
            Written::Pair([low, high]) => Self::checked(low, high),
            Written::Text(text) => text.parse(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_and_ranges() {
        assert_eq!("-5.5..-2".parse(), Ok(Span::new(-5.5, -2.0)));
        assert_eq!("20".parse(), Ok(Span::new(20.0, 20.0)));
        for bad in ["30..6", "6-30", "0...30", "nan", "1..inf", ""] {
            assert!(bad.parse::<Span>().is_err(), "{bad}");
        }
    }
}
