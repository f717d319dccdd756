//! Times scoring two folders, with intervals, beside only reading their labels, on one thread.
//!
//! Usage: `score_speed REFERENCES PREDICTIONS`. `benches/score.py` makes such folders.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use seldgen_core::classes::ClassSet;
use seldgen_core::labels::LabelFile;
use seldgen_core::{Result, corpus};
use seldgen_metrics::{Missing, Options, Rule, score_folders};

fn least_ms(work: impl Fn() -> Result<()>) -> Result<f64> {
    (0..20).try_fold(f64::MAX, |least, _| {
        let start = Instant::now();
        work().map(|()| least.min(1000.0 * start.elapsed().as_secs_f64()))
    })
}

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()
        .expect("no pool exists yet");
    let (folders, classes): (Vec<PathBuf>, _) =
        (std::env::args_os().skip(1).map(PathBuf::from).collect(), ClassSet::starss());
    let read_ms = least_ms(|| {
        for folder in &folders {
            for path in corpus::label_files(folder)?.values() {
                black_box(LabelFile::read(path, None, &classes)?.into_labels()?);
            }
        }
        Ok(())
    })?;
    println!("rule,read_ms,read_and_score_ms,ratio");
    for rule in [Rule::Dcase2023, Rule::Dcase2024] {
        let options = Options { rule, missing: Missing::Error, columns: None, classes: None };
        let all_ms = least_ms(|| {
            score_folders(&folders[0], &folders[1], &options).map(|outcome| drop(black_box(outcome)))
        })?;
        println!("{},{read_ms:.1},{all_ms:.1},{:.2}", rule.year(), all_ms / read_ms);
    }
    Ok(())
}
