//! Comparing and listing names that people typed.

use std::fmt::Display;

use unicode_normalization::UnicodeNormalization;

/// A name without its letter case and the ways in which Unicode can write one letter.
pub fn folded(name: &str) -> impl Iterator<Item = char> {
    name.nfkc().flat_map(char::to_lowercase)
}

/// A form in which spellings of one name are equal: `Male speech`, `male_speech` and `maleSpeech`.
/// A separator stays where it keeps numbers apart, as in `take_1_1` and `take_11`.
pub fn key(name: &str) -> String {
    let mut key = String::new();
    let mut separated = false;
    for letter in folded(name) {
        if letter.is_whitespace() || "_-.,()[]".contains(letter) {
            separated = true;
            continue;
        }
        if separated && letter.is_numeric() && key.ends_with(char::is_numeric) {
            key.push('_');
        }
        key.push(letter);
        separated = false;
    }
    key
}

/// The runs of letters and digits in a name, in lower case.
pub fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

/// A comma list for a message, cut short if it is long.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 20;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `title: a, b`, unless there are no items.
pub fn listed(title: &str, items: impl IntoIterator<Item = impl Display>) -> Option<String> {
    Some(list(items)).filter(|all| !all.is_empty()).map(|all| format!("{title}: {all}"))
}

/// `1 clip` or `2 clips`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_meet_but_different_names_do_not() {
        assert_eq!(key("Male speech"), key("maleSpeech"));
        assert_eq!(key("Azimuth (deg)"), key("azimuth_deg"));
        assert_eq!(key("caf\u{e9}"), key("Cafe\u{301}"));
        assert_ne!(key("take_1_1"), key("take_11"));
        assert_ne!(key("C"), key("C#"));
    }
}
