//! `seldgen._native`: the crates' functions, on NumPy arrays and JSON. The package around it has the public names,
//! their defaults and their documentation.

mod augment;
mod convert;
mod examples;
mod features;
mod labels;
mod memory;
mod process;
mod score;
mod synthesizer;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::augment::{Pipeline, mask_bins, mask_frames, mix, shift_bins, shift_frames, swap, swap_audio};
    #[pymodule_export]
    use crate::examples::Examples;
    #[pymodule_export]
    use crate::features::{
        decode, encode, features_of_array, features_of_file, standardise, statistics, widths,
    };
    #[pymodule_export]
    use crate::labels::{read_labels, write_labels};
    #[pymodule_export]
    use crate::process::{after_fork_in_child, after_fork_in_parent, before_fork, set_threads};
    #[pymodule_export]
    use crate::score::score;
    #[pymodule_export]
    use crate::synthesizer::Synthesizer;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const RATE_HZ: u32 = seldgen_core::RATE_HZ;
    #[pymodule_export]
    const USUAL_THRESHOLD: f32 = seldgen_features::USUAL_THRESHOLD;
}
