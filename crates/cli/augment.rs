//! `seldgen augment`.

use std::path::PathBuf;

use seldgen_augment::SwappedCopy;
use seldgen_core::channels::Array;
use seldgen_core::{Result, names};

use crate::choice::one_of;
use crate::output::Output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  seldgen augment STARSS23 --swaps 16 --out swapped")]
pub struct Arguments {
    /// A folder with metadata_dev, and foa_dev, mic_dev or both
    dataset: PathBuf,
    /// A new folder for the copy. A run that was stopped goes on where it was
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The 8 swaps that both formats allow, or the 16 of FOA alone. The original is one of them
    #[arg(long, default_value = "8", value_parser = one_of([("8", Array::Mic), ("16", Array::Foa)]))]
    swaps: Array,
}

pub fn run(Arguments { dataset, out, swaps }: Arguments, output: Output) -> Result<()> {
    let copy = SwappedCopy::new(&dataset, &out, swaps)?;
    let summary = copy.summary();
    summary.notices.iter().for_each(|notice| output.notice(notice));
    let bar = output.progress(summary.swapped + summary.copied, "recordings");
    copy.run(|| bar.inc(1))?;
    drop(bar);
    let (swapped, formats) = (names::count(summary.swapped, "recording"), names::list(&summary.formats));
    let text = format!(
        "{swapped} in {} swaps each, and {} of the test fold unchanged, in {} ({formats})",
        summary.swaps,
        summary.copied,
        out.display()
    );
    output.result(summary, &text)
}
