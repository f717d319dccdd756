//! Memory-mapped arrays.
#![expect(unsafe_code, reason = "mapping a file cannot be safe in general")]

use std::fs::File;
use std::path::Path;

use memmap2::Mmap;
use ndarray::ArrayView3;
use ndarray_npy::ViewNpyExt;
use seldgen_core::{AtPath, Error, Result};

/// Shows a `.npy` file to `look`. It is mapped only meanwhile, so neither the process's memory nor its count of
/// mappings grows with the size of a dataset.
pub(crate) fn with_array<T>(path: &Path, look: impl FnOnce(ArrayView3<f32>) -> T) -> Result<T> {
    let file = File::open(path).at(path)?;
    // SAFETY: the cache's files appear by rename and are never written to again, so the mapped bytes do not change.
    let bytes = unsafe { Mmap::map(&file) }.at(path)?;
    ArrayView3::view_npy(&bytes)
        .map(look)
        .map_err(|error| Error::input(path, format!("is damaged ({error})")))
}
