//! What a model file or checkpoint says of itself, without reading its tensors.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use safetensors::tensor::Metadata;

use crate::layout::{RUN_CHECKPOINT, RUN_MODEL};
use crate::{AtPath, Error, Result};

/// The one key in the metadata. Several would be written in a random order, and equal models would differ as files.
pub const KEY: &str = "seldgen";
/// That of the format.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// A checkpoint of the largest network has five lists of 2 GB.
const MAX_FILE_BYTES: u64 = 12_000_000_000;

/// A model file, or that of a run's folder.
pub fn model_file(path: &Path) -> Result<PathBuf> {
    if path.ends_with(RUN_CHECKPOINT) {
        return Err(Error::input(path, format!("is a checkpoint: the model is the run's {RUN_MODEL}")));
    }
    Ok(if path.is_dir() { path.join(RUN_MODEL) } else { path.to_owned() })
}

/// The header of a safetensors file that is whole.
pub fn read(path: &Path) -> Result<Metadata> {
    let mut file = BufReader::new(File::open(path).at(path)?);
    let file_bytes = file.get_ref().metadata().at(path)?.len();
    let mut parse = || {
        let mut stated = [0; 8];
        file.read_exact(&mut stated)?;
        let header_bytes = u64::from_le_bytes(stated).min(MAX_HEADER_BYTES);
        let header: Metadata = serde_json::from_reader(file.by_ref().take(header_bytes))?;
        let is_whole = (header.data_len() as u64).checked_add(8 + header_bytes) == Some(file_bytes);
        if is_whole { Ok(header) } else { Err(io::Error::other("its size is not what its header says")) }
    };
    let header = parse().map_err(|error| damaged(path, error))?;
    if file_bytes > MAX_FILE_BYTES {
        return Err(Error::input(
            path,
            format!("is larger than the limit of {} GB", MAX_FILE_BYTES / 1_000_000_000),
        ));
    }
    Ok(header)
}

/// The error for a file that cannot be read as safetensors.
pub fn damaged(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::input(path, format!("is not a safetensors file, or is damaged ({error})"))
}

/// seldgen's description in the header of the file at `path`, as JSON.
pub fn description<'a>(header: &'a Metadata, path: &Path) -> Result<&'a str> {
    let found = header.metadata().as_ref().and_then(|all| all.get(KEY)).map(String::as_str);
    found.ok_or_else(|| Error::input(path, "holds bare weights: `seldgen import` makes a model file of them"))
}
