//! Flags that take one of a few words, for types that know nothing of the command line.

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// A parser that lists the words in the help, and gives the value of the one that is chosen.
pub fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(word, _)| word)).map(move |chosen| {
        choices
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(&chosen))
            .expect("clap has checked the word")
            .1
    })
}
