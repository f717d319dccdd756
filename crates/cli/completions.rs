//! `seldgen completions`.

use clap_complete::Shell;
use seldgen_core::Result;
use serde_json::json;

use crate::output::Output;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  seldgen completions bash > ~/.local/share/bash-completion/completions/seldgen"
)]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments, mut all: clap::Command, output: Output) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut all, "seldgen", &mut script);
    let script = String::from_utf8(script).expect("help is text");
    output.result(&json!({ "script": script }), &script)
}
