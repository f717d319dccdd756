//! The settings that choose a network.

use seldgen_core::span::Span;
use seldgen_core::{Error, Result};
use seldgen_features::FRAMES_PER_LABEL;
use serde::{Deserialize, Serialize};

const MAX_WIDTH: usize = 4096;
const MAX_DEPTH: usize = 64;

/// A family of networks, with its sizes. The defaults are the published ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Architecture {
    /// The official baselines.
    Baseline(Baseline),
    /// DST and CST-former, whose attention is divided between the axes.
    Divided(Divided),
}

/// Convolutions, a bidirectional GRU, and self-attention over time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Baseline {
    /// The channels of each convolution.
    pub filters: usize,
    /// The state of each direction of the GRU.
    pub gru_width: usize,
    /// None in 2022, two since.
    pub attention_layers: usize,
    /// The heads of each.
    pub heads: usize,
    /// Between the two last linear layers.
    pub hidden_width: usize,
    /// The chance of each dropout.
    pub dropout: f64,
}

impl Default for Baseline {
    fn default() -> Self {
        Self { filters: 64, gru_width: 128, attention_layers: 2, heads: 8, hidden_width: 128, dropout: 0.05 }
    }
}

/// Convolutions, then attention over channels, bins and time in turn. The default is DST.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Divided {
    /// The channels of each convolution.
    pub filters: usize,
    /// F': what pooling leaves of 64 bins. Features with more bins are pooled by the same factor.
    pub pooled_bins: usize,
    /// Where time is pooled.
    pub pooling: Pooling,
    /// What makes a DST a CST-former.
    pub channel_attention: ChannelAttention,
    /// Whether each block has a local perception unit before its attention and a feed-forward network after it.
    pub cmt: bool,
    /// The number of blocks.
    pub blocks: usize,
    /// The heads of each attention but ULE's.
    pub heads: usize,
    /// Between the two last linear layers.
    pub hidden_width: usize,
    /// The chance of each dropout but the next.
    pub dropout: f64,
    /// The chance of the dropout after CMT's feed-forward network.
    pub cmt_dropout: f64,
    /// How the weights start.
    pub initialisation: Initialisation,
}

impl Default for Divided {
    fn default() -> Self {
        Self {
            filters: 64,
            pooled_bins: 16,
            pooling: Pooling::Front,
            channel_attention: ChannelAttention::None,
            cmt: false,
            blocks: 2,
            heads: 8,
            hidden_width: 128,
            dropout: 0.05,
            cmt_dropout: 0.1,
            initialisation: Initialisation::HeGlorot,
        }
    }
}

/// Where five frames of features become one label frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pooling {
    /// After the first convolution.
    Front,
    /// After the last convolution.
    Middle,
    /// After the attention.
    End,
}

/// How convolutions and linear layers start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Initialisation {
    /// PyTorch's defaults, as in the baselines.
    Pytorch,
    /// He's for convolutions and Glorot's for linear layers, as in the code of DST and CST-former.
    HeGlorot,
}

/// Attention between channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChannelAttention {
    /// There is none.
    None,
    /// Unfolded local embedding: between the convolutions' channels, in patches of time and frequency.
    Ule,
    /// Divided channel attention: between the features' channels, which pass the convolutions apart.
    Dca,
    /// The same as its authors' code computes it, which mixes two orders of channels and bins.
    DcaCodeOrder,
}

impl Divided {
    /// The [time, bin] pooling of each convolution block.
    pub(crate) fn pools(&self) -> [[usize; 2]; 3] {
        let [first, second] = match self.pooled_bins {
            8 => [4, 2],
            16 => [2, 2],
            32 => [2, 1],
            _ => [1, 1],
        };
        match self.pooling {
            Pooling::Front => [[FRAMES_PER_LABEL, first], [1, second], [1, 1]],
            Pooling::Middle => [[1, 1], [1, second], [FRAMES_PER_LABEL, first]],
            Pooling::End => [[1, 1], [1, second], [1, first]],
        }
    }
}

impl Architecture {
    pub(crate) fn without_dropout(self) -> Self {
        match self {
            Self::Baseline(it) => Self::Baseline(Baseline { dropout: 0.0, ..it }),
            Self::Divided(it) => Self::Divided(Divided { dropout: 0.0, cmt_dropout: 0.0, ..it }),
        }
    }

    /// Refuses sizes that make no network.
    pub fn validate(&self) -> Result<()> {
        let size = |key: &str, value: usize, least: usize, most: usize| {
            Span::from(value as f64).require_within(&format!("model.{key}"), least as f64..=most as f64)
        };
        let chance =
            |key: &str, value: f64| Span::from(value).require_within(&format!("model.{key}"), 0.0..=0.9);
        let (filters, hidden_width, dropout, heads, (attended_key, attended)) = match *self {
            Self::Baseline(it) => {
                size("attention_layers", it.attention_layers, 0, MAX_DEPTH)?;
                let heads = if it.attention_layers == 0 { 1 } else { it.heads };
                (it.filters, it.hidden_width, it.dropout, heads, ("gru_width", it.gru_width))
            }
            Self::Divided(it) => {
                size("blocks", it.blocks, 0, MAX_DEPTH)?;
                chance("cmt_dropout", it.cmt_dropout)?;
                if ![8, 16, 32, 64].contains(&it.pooled_bins) {
                    return Err(Error::Setting(format!(
                        "model.pooled_bins is {}, not 8, 16, 32 or 64",
                        it.pooled_bins
                    )));
                }
                (it.filters, it.hidden_width, it.dropout, it.heads, ("filters", it.filters))
            }
        };
        for (key, value) in
            [("filters", filters), ("hidden_width", hidden_width), ("heads", heads), (attended_key, attended)]
        {
            size(key, value, 1, MAX_WIDTH)?;
        }
        if !attended.is_multiple_of(heads) {
            return Err(Error::Setting(format!(
                "model.{attended_key} is {attended}, which {heads} heads do not divide"
            )));
        }
        chance("dropout", dropout)
    }
}
