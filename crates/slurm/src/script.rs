//! What `sbatch` is given.

use std::fmt::Write;

use seldgen_core::{Error, Result};
use serde::Serialize;

/// Options that would break the arrays or the finding of their jobs, each with its letter.
const OWN_OPTIONS: [(&str, Option<char>); 7] = [
    ("array", Some('a')),
    ("dependency", Some('d')),
    ("chdir", Some('D')),
    ("clusters", Some('M')),
    ("test-only", None),
    ("wait", Some('W')),
    ("wrap", None),
];

/// The end of every script, after its command. Slurm sends SIGTERM to all of a job's processes, and SIGKILL as soon as
/// the script ends. So the script must outlast the command, and must not send a second signal, which would stop the
/// command from saving.
const WAITING: &str = r#"child=$!
# A signal ends `wait` early.
while wait "$child"; status=$?; kill -0 "$child" 2>/dev/null; do :; done
exit "$status"
"#;

const TRAPS: &str = r#"export RAYON_NUM_THREADS="${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}"
# Near the time limit, go back to the queue, but not for ever. Slurm then sends SIGTERM, on which the work is saved.
trap '[ "${SLURM_RESTART_COUNT:-0}" -ge 1000 ] || scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"' USR1
trap : TERM
"#;

/// A job array.
#[derive(Clone, Debug, Serialize)]
pub struct Array {
    /// Its stage's name.
    pub stage: &'static str,
    /// The arguments of `sbatch`, which end with the script's path.
    pub sbatch: Vec<String>,
    /// The script.
    pub script: String,
}

impl Array {
    /// The `sbatch` command, as a shell would take it.
    pub fn command_line(&self) -> String {
        format!("sbatch {}", quoted(self.sbatch.iter().map(String::as_str)))
    }
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::try_join(words).expect("arguments and paths have no zero byte")
}

fn is_among(options: &[String], (name, letter): (&str, Option<char>)) -> bool {
    options.iter().any(|word| match word.strip_prefix("--") {
        // Long options may be cut short.
        Some(long) => long.split('=').next().is_some_and(|given| given.len() > 2 && name.starts_with(given)),
        None => word.strip_prefix('-').zip(letter).is_some_and(|(short, letter)| short.starts_with(letter)),
    })
}

pub(crate) fn moves_log(options: &[String]) -> bool {
    is_among(options, ("output", Some('o'))) || is_among(options, ("error", Some('e')))
}

pub(crate) fn refuse_own_options(options: &[String]) -> Result<()> {
    match OWN_OPTIONS.into_iter().find(|&own| is_among(options, own)) {
        Some((name, _)) => {
            Err(Error::Setting(format!("sbatch's --{name} cannot be given: seldgen arranges the jobs")))
        }
        None => Ok(()),
    }
}

/// The script that runs `command` in `folder`, with one of `arguments` as its last word. Users' text is only ever in
/// quoted words, after the lines that `sbatch` looks for options in.
pub(crate) fn script<'a>(
    folder: &str,
    command: &[String],
    arguments: impl Iterator<Item = &'a str>,
) -> String {
    let mut script = format!("#!/bin/sh\ncd {} || exit\ncase $SLURM_ARRAY_TASK_ID in\n", quoted([folder]));
    for (index, argument) in arguments.enumerate() {
        writeln!(script, "    {index}) task={} ;;", quoted([argument])).expect("a String takes any text");
    }
    let command = quoted(command.iter().map(String::as_str));
    script + &format!("esac\n{TRAPS}{command} \"$task\" &\n{WAITING}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn any_text_reaches_the_command_as_it_is_and_its_status_comes_back() {
        let texts = ["a b", "it's", "\"$HOME\" `id` $(id)", "x\n#SBATCH --wrap=id", "\\ % ; * ~ é !", ""];
        let mut command =
            ["sh", "-c", r#"printf '%s\0' "$PWD" "$@"; exit 3"#, "sh"].map(str::to_owned).to_vec();
        command.extend(texts.map(str::to_owned));
        for (index, text) in texts.iter().enumerate() {
            let output = std::process::Command::new("sh")
                .args(["-c", &script("/", &command, texts.into_iter())])
                .env("SLURM_ARRAY_TASK_ID", index.to_string())
                .output()
                .unwrap();
            assert_eq!(
                String::from_utf8(output.stdout).unwrap(),
                format!("/\0{}\0{text}\0", texts.join("\0"))
            );
            assert_eq!(output.status.code(), Some(3));
        }
    }

    #[test]
    fn only_the_options_that_arrange_jobs_are_refused() {
        let is_refused = |word: &str| refuse_own_options(&[word.to_owned()]).is_err();
        assert!(
            ["--array=1-3", "-a1", "--depend=afterok:1", "-D", "--wait", "--wrap"]
                .into_iter()
                .all(is_refused)
        );
        let allowed = [
            "--account=a",
            "-A",
            "--wait-all-nodes=1",
            "--deadline=now",
            "--time=5",
            "--cluster-constraint=a",
        ];
        assert!(!allowed.into_iter().any(is_refused));
    }
}
