//! What a network reads and what it is taught: features, their standardisation, targets, and the decoding of
//! its output. All are as in the official DCASE baselines, or in EINV2.
//!
//! Features are arrays of [channel, time, bin], with a whole number of frames to each label frame.

mod consensus;
mod decode;
mod extract;
mod files;
mod kind;
mod mel;
mod recording;
mod standardise;
mod stft;
mod stream;
mod targets;

pub use consensus::View;
pub use decode::{Detection, USUAL_THRESHOLD, detections_to_csv};
pub use extract::extract;
pub use files::Extraction;
pub use kind::{CAPSULE_PAIRS, Extractor, Kind, Padding, salsa};
pub use mel::{einv2_band_at, filterbank};
pub use recording::{duration_s, extract_samples, read_audio, recordings_at_once};
pub use standardise::{Moments, Standardiser};
pub use stream::{extract_file, for_each_block};
pub use targets::{Form, TRACKS, Targets};
