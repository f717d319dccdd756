//! A table as the stages of Slurm jobs.

use std::collections::HashSet;

use seldgen_core::Result;
use seldgen_metrics::Metric;
use seldgen_reproduce::{Experiment, Table};
use seldgen_slurm::{Stage, Task};

use crate::slurm::Part;

/// The synthesis, the features, the runs, and then the runs that continue those. `options` are for the runs.
pub fn stages(
    table: &Table,
    runs: &[(usize, u64)],
    experiment: &Experiment,
    synthesis: Stage,
    options: &[String],
) -> Result<Vec<Stage>> {
    let (results, unfinished) = (experiment.results()?, experiment.tasks()?);
    let is_synthesised = synthesis.tasks.iter().all(|task| task.is_finished);
    let (mut features, mut by_depth) = (Vec::<Task>::new(), Vec::<Vec<Task>>::new());
    let mut looked_for = HashSet::new();
    for &(index, seed) in runs {
        let (row, features_key) = (&table.rows[index], experiment.features_key(index));
        let awaits_shards = !is_synthesised && experiment.is_on_synthesised_set(index);
        let finished = results.rows[index].runs.iter().find(|run| run.seed == seed && !awaits_shards);
        let at = features.iter().position(|task| task.key == features_key).unwrap_or(features.len());
        features.extend((at == features.len()).then(|| Task {
            name: format!("{} of {}", row.settings.features.name(), row.data.join(", ")),
            argument: Part::Features(row.name.clone()).argument(),
            key: features_key,
            needs: synthesis.tasks.iter().filter(|_| awaits_shards).map(|task| task.key).collect(),
            is_finished: true,
            progress: String::new(),
        }));
        // Those that only finished runs read need not be there.
        if finished.is_none() && looked_for.insert(features_key) {
            features[at].is_finished = !awaits_shards && experiment.has_features(index)?;
        }
        let epochs = unfinished
            .iter()
            .find(|it| (it.row, it.identity.settings.seed) == (index, seed))
            .map(|it| it.epochs);
        let progress = match (finished.and_then(|run| run.tested.best.scores.get(&Metric::Seld)), epochs) {
            (Some(&score), _) => format!("SELD {}", Metric::Seld.format(score)),
            (_, Some(epochs @ 1..)) => format!("epoch {epochs}"),
            _ => String::new(),
        };
        let continued = row.continues.map(|earlier| experiment.run_key(earlier, seed));
        let depth = table.chain(index).count();
        by_depth.resize_with(by_depth.len().max(depth), Vec::new);
        by_depth[depth - 1].push(Task {
            name: format!("{}, seed {seed}", row.name),
            argument: Part::Run(seed, row.name.clone()).argument(),
            key: experiment.run_key(index, seed),
            needs: [features_key].into_iter().chain(continued).collect(),
            is_finished: finished.is_some(),
            progress,
        });
    }
    // One run that diverges should not hold up the other rows, or the table.
    let runs = by_depth.into_iter().map(|tasks| Stage {
        name: "runs",
        tasks,
        may_fail: true,
        options: options.into(),
    });
    Ok([synthesis, Stage { name: "features", tasks: features, ..Stage::default() }]
        .into_iter()
        .chain(runs)
        .collect())
}
