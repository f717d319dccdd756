//! Safetensors files of f32, with a description in JSON.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};
use seldgen_core::staging::Staging;
use seldgen_core::{AtPath, Error, FORMAT_VERSION, Result, check_format_version, tensor_header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A tensor as a file has it.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Its shape.
    pub shape: Vec<usize>,
    /// Its values, or else the name of their type.
    pub values: Result<Vec<f32>, String>,
}

impl Stored {
    pub(crate) fn new(shape: &[usize], kind: impl std::fmt::Debug, is_f32: bool, bytes: &[u8]) -> Self {
        let values = || bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect();
        Self { shape: shape.to_vec(), values: if is_f32 { Ok(values()) } else { Err(format!("{kind:?}")) } }
    }
}

/// Tensors by name.
pub type Tensors = HashMap<String, Stored>;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    description: T,
}

/// Writes tensors, each a name, a shape and values. The file is on the disk before it replaces an older one.
pub fn write<'a>(
    staging: &Staging,
    path: &Path,
    description: &impl Serialize,
    tensors: impl IntoIterator<Item = (&'a str, Vec<usize>, &'a [f32])>,
) -> Result<()> {
    let json = serde_json::to_string(&Versioned { format_version: FORMAT_VERSION, description });
    let metadata =
        HashMap::from([(tensor_header::KEY.to_owned(), json.expect("descriptions are valid JSON"))]);
    let views = tensors.into_iter().map(|(name, shape, values)| {
        (
            name,
            TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(values))
                .expect("the shape fits the values"),
        )
    });
    let bytes = safetensors::serialize(views, Some(metadata)).map_err(|error| Error::input(path, error))?;
    staging.write_with(path, |file| file.write_all(&bytes).and_then(|()| file.sync_all()))
}

/// The tensors of any safetensors file.
pub(crate) fn read_any(path: &Path) -> Result<Tensors> {
    // So that a large file of another kind is refused unread.
    tensor_header::read(path)?;
    Ok(read_whole(path)?.0)
}

fn read_whole(path: &Path) -> Result<(Tensors, Metadata)> {
    let (bytes, damaged) = (fs::read(path).at(path)?, |error| tensor_header::damaged(path, error));
    let (_, header) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
    let file = SafeTensors::deserialize(&bytes).map_err(damaged)?;
    let tensors = file.iter().map(|(name, it)| {
        (name.to_owned(), Stored::new(it.shape(), it.dtype(), it.dtype() == Dtype::F32, it.data()))
    });
    Ok((tensors.collect(), header))
}

/// Reads what [`write`] wrote. `kind` names what the file should be.
pub fn read<T: DeserializeOwned>(path: &Path, kind: &str) -> Result<(Tensors, T)> {
    // Refused before the tensors are read, but taken from the same bytes as they are: a run may replace the file.
    tensor_header::description(&tensor_header::read(path)?, path)?;
    let (tensors, header) = read_whole(path)?;
    let json = tensor_header::description(&header, path)?;
    let foreign = |error| Error::input(path, format!("is not a {kind} ({error})"));
    // A later format may have other keys, so its version is looked at first.
    let version: Versioned<serde_json::Value> = serde_json::from_str(json).map_err(foreign)?;
    check_format_version(path, version.format_version)?;
    Ok((tensors, serde_json::from_value(version.description).map_err(foreign)?))
}

/// Takes the values of one tensor, which must have this shape and be finite.
pub fn take(tensors: &mut Tensors, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
    let stored = tensors.remove(name).ok_or_else(|| format!("has no tensor {name}"))?;
    match stored.values {
        _ if stored.shape != shape => Err(format!("{name} has the shape {:?}, not {shape:?}", stored.shape)),
        Err(kind) => Err(format!("{name} is {kind}, not F32")),
        Ok(values) if values.iter().all(|value| value.is_finite()) => Ok(values),
        Ok(_) => Err(format!("{name} has NaN or infinite values")),
    }
}
