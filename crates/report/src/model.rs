//! What a model file says of itself.

use std::path::Path;

use seldgen_core::{Result, files, names, tensor_header};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::description::{Description, Findings, facts_to_text};

#[derive(Serialize, Deserialize)]
pub(crate) struct Model {
    model: Map<String, Value>,
    features: String,
    padding: String,
    output: String,
    classes: Vec<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    prediction: Map<String, Value>,
    #[serde(default)]
    pub parameters: usize,
}

impl Model {
    pub fn read(path: &Path) -> Result<Self> {
        let path = &tensor_header::model_file(path)?;
        let header = tensor_header::read(path)?;
        let trained = header.tensors().into_iter().filter(|(name, _)| !name.contains(".running_"));
        Ok(Self {
            parameters: trained.map(|(_, it)| it.shape.iter().product::<usize>()).sum(),
            ..files::parse_json(tensor_header::description(&header, path)?, path)?
        })
    }
}

/// The keys of a table of settings with their values, on one line. Its kind comes first, alone.
pub(crate) fn settings_in_line(table: &Map<String, Value>) -> String {
    let setting = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::String(text) => text.clone(),
            Value::Object(inner) => format!("({})", settings_in_line(inner)),
            other => other.to_string(),
        };
        if key == "kind" { value } else { format!("{key} {value}") }
    };
    names::list(table.iter().map(setting))
}

pub(crate) fn describe(path: &Path) -> Result<Description> {
    let model = Model::read(path)?;
    let mut facts = vec![
        ("Network", settings_in_line(&model.model)),
        ("Features", format!("{}, padded with {}", model.features, model.padding)),
        ("Output", model.output.clone()),
        ("Classes", names::list(&model.classes)),
    ];
    facts.extend((!model.prediction.is_empty()).then(|| ("Prediction", settings_in_line(&model.prediction))));
    let text = format!("A model of {} parameters\n\n{}", model.parameters, facts_to_text(&facts));
    Ok(Description { text, json: json!(model), findings: Findings::default() })
}
