//! Watching a run: the live line, a line for each epoch, and the signals that stop it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use seldgen_train::{Epoch, Event, Observer, Protocol, Settings};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::output::Output;
use crate::{score, train};

pub struct Live<'a> {
    output: Output,
    settings: &'a Settings,
    features: OnceLock<ProgressBar>,
    steps: OnceLock<ProgressBar>,
    /// The last epoch's, for the live line.
    scores: Mutex<String>,
    /// 0 until one comes.
    signal: Arc<AtomicUsize>,
    /// Whether a signal ends the process at once, as it does without a handler.
    is_unguarded: Arc<AtomicBool>,
}

impl<'a> Live<'a> {
    pub fn new(output: Output, settings: &'a Settings) -> Self {
        let (features, steps) = Default::default();
        Self {
            output,
            settings,
            features,
            steps,
            scores: Mutex::default(),
            signal: Arc::default(),
            is_unguarded: Arc::default(),
        }
    }

    /// The first signal asks the run to save and stop. A second ends it at once, which loses only the latest steps.
    fn guard_against_signals(&self) {
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, self.is_unguarded.clone())
                .and_then(|_| flag::register(signal, self.is_unguarded.clone()))
                .and_then(|_| flag::register_usize(signal, self.signal.clone(), signal as usize))
                .expect("these signals can be handled");
        }
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        self.is_unguarded.store(true, Ordering::Relaxed);
    }
}

impl Observer for Live<'_> {
    fn tell(&self, event: Event) {
        let mut scores = self.scores.lock().expect("printing does not panic");
        match (event, self.steps.get()) {
            (Event::Features(count), _) => {
                self.features.get_or_init(|| self.output.progress(count, "files' features")).inc(1)
            }
            (Event::Started { overview, done, earlier_total }, _) => {
                self.features.get().into_iter().for_each(ProgressBar::finish_and_clear);
                self.guard_against_signals();
                self.output.log(&train::describe_overview(overview));
                overview.notices.iter().for_each(|notice| self.output.notice(notice));
                if done > 0 {
                    let longer = if earlier_total < overview.total_steps {
                        format!(", and making the run longer than its {earlier_total} steps")
                    } else {
                        String::new()
                    };
                    self.output.notice(&format!("going on from step {done}{longer}"));
                }
                let style = ProgressStyle::with_template("{bar:20} step {pos}/{len}, {eta} left; {wide_msg}");
                let bar = self.output.progress(overview.total_steps as usize, "steps").with_position(done);
                self.steps.get_or_init(|| bar.with_style(style.expect("the template is valid"))).reset_eta();
            }
            (Event::Step { step, loss }, Some(bar)) => {
                bar.set_message(format!("loss {loss:.5}{scores}"));
                bar.set_position(step);
            }
            (Event::Epoch(epoch), Some(bar)) => {
                *scores = describe_scores(epoch, self.settings);
                let line =
                    format!("{}; {} left", describe_epoch(epoch, self.settings), HumanDuration(bar.eta()));
                bar.suspend(|| self.output.log(&line));
            }
            (_, None) => unreachable!("a run starts before it steps"),
        }
    }

    fn signal(&self) -> Option<u8> {
        Some(self.signal.load(Ordering::Relaxed) as u8).filter(|&signal| signal > 0)
    }
}

pub fn describe_protocol(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Papers => "papers' protocol: the test fold chooses the epoch, and is in the statistics",
        Protocol::Honest { .. } => {
            "honest protocol: the test fold has no part in training or in choosing the epoch"
        }
    }
}

pub fn describe_epoch(epoch: &Epoch, settings: &Settings) -> String {
    format!("epoch {}, loss {:.5}{}", epoch.epoch, epoch.loss, describe_scores(epoch, settings))
}

fn describe_scores(epoch: &Epoch, settings: &Settings) -> String {
    let set = if settings.protocol == Protocol::Papers { "test (papers' protocol)" } else { "validation" };
    if epoch.scores.is_empty() {
        String::new()
    } else {
        format!("; {set}: {}", score::in_line(settings.rule(), &epoch.scores))
    }
}
