//! Weights from PyTorch's state dicts.

use std::path::Path;

use pytorch_reader::{DType, PytorchReader};
use seldgen_core::{AtPath, Error, Result, files, names};

use crate::network::Network;
use crate::parameters::Weights;
use crate::tensor_file::{self, Stored, Tensors};

/// Reads a network's weights from a `.safetensors` file, or from any other file as `torch.save` wrote it. No code
/// in the file is run.
pub fn read_state_dict(network: &Network, path: &Path) -> Result<Weights> {
    let tensors = if files::has_extension(path, &["safetensors"]) {
        tensor_file::read_any(path)?
    } else {
        read_pickled(path)?
    };
    // `DataParallel`, `torch.compile` and checkpoints that hold more than the weights all put a prefix on the names.
    let first = &network.parameters()[0].name;
    let mut prefixes: Vec<&str> = tensors.keys().filter_map(|name| name.strip_suffix(first)).collect();
    prefixes.sort();
    if prefixes.len() > 1 {
        return Err(Error::input(
            path,
            format!("holds several networks ({}): save one alone", names::list(prefixes)),
        ));
    }
    let prefix = prefixes.concat();
    let own = tensors
        .into_iter()
        .filter_map(|(name, stored)| Some((name.strip_prefix(&prefix)?.to_owned(), stored)));
    weights_of(network, own.collect())
        .map_err(|cause| Error::input(path, format!("does not fit the recipe's network: {cause}")))
}

fn read_pickled(path: &Path) -> Result<Tensors> {
    path.metadata().at(path)?;
    let file = PytorchReader::new(path).map_err(|error| {
        Error::input(path, format!("is not a file that torch.save wrote, or is damaged ({error})"))
    })?;
    let stored = |(name, it): (&String, &pytorch_reader::Tensor)| {
        Ok((
            name.clone(),
            Stored::new(it.shape(), it.dtype(), it.dtype() == DType::F32, &it.read().at(path)?),
        ))
    };
    file.tensors().iter().map(stored).collect()
}

/// The weights among named tensors. Any left over would mean another network, which would silently give other outputs.
pub(crate) fn weights_of(network: &Network, mut tensors: Tensors) -> Result<Weights, String> {
    let weights = network.weights_from(|it| tensor_file::take(&mut tensors, &it.name, &it.shape))?;
    let mut unused: Vec<_> = tensors.keys().filter(|name| !name.ends_with(".num_batches_tracked")).collect();
    unused.sort();
    if unused.is_empty() {
        Ok(weights)
    } else {
        Err(format!("the network has no place for {}", names::list(unused)))
    }
}
