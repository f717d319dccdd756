//! The audio is what the definitions say.

use crate::support::*;

/// `y = Σ_k (w_k · x) * h_k` in f64, with one triangular weight and one response for each labelled frame.
/// Only `times` are computed, so that long responses stay affordable.
fn direct_convolution(studio: &Studio, mixture: &Mixture, times: &[usize]) -> Vec<[f64; 4]> {
    let bank: Vec<_> = (0..36).map(|index| read_wav(&studio.path(&format!("ring/{index}.wav")))).collect();
    let mut energies: Vec<f64> = bank.iter().map(|response| energy(&response[0])).collect();
    energies.sort_by(f64::total_cmp);
    let mut wet = vec![[0.0; 4]; times.len()];
    for (source, event) in mixture.events().iter().enumerate() {
        let mut dry = read_wav(&studio.path("clips").join(event["clip"].as_str().unwrap())).remove(0);
        let mean = dry.iter().sum::<f32>() / dry.len() as f32;
        dry.iter_mut().for_each(|sample| *sample -= mean);
        assert_eq!(count(&event["frames"]) * FRAME, dry.len());
        let gain = 10f64.powf(event["level_db"].as_f64().unwrap() / 20.0)
            / (energy(&dry) / dry.len() as f64 * energies[18]).sqrt();
        let rows: Vec<_> = mixture.labels().into_iter().filter(|row| row[2] == source as i64).collect();
        let onset = rows[0][0] as usize * FRAME;
        for (k, row) in rows.iter().enumerate() {
            let response = &bank[row[3].rem_euclid(360) as usize / 10];
            for n in (k * FRAME).saturating_sub(FRAME)..dry.len().min((k + 2) * FRAME) {
                let in_frames = (n as f64 / FRAME as f64 - 0.5).clamp(0.0, rows.len() as f64 - 1.0);
                let input = (1.0 - (in_frames - k as f64).abs()).max(0.0) * gain * f64::from(dry[n]);
                let reached = times.partition_point(|&time| time < onset + n)
                    ..times.partition_point(|&time| time < onset + n + response[0].len());
                for index in reached {
                    (0..4).for_each(|c| {
                        wet[index][c] += input * f64::from(response[c][times[index] - onset - n])
                    });
                }
            }
        }
    }
    wet
}

#[test]
fn static_and_moving_events_equal_direct_convolution() {
    // The lengths take the renderer through one and many partitions, and short and long blocks.
    for (taps, moving) in
        [(600, 0), (600, 1), (7200, 0), (7200, 1), (20_001, 1), (5184, 0), (70_000, 0), (70_000, 1)]
    {
        let studio = Studio::new();
        studio.ring("ring", taps);
        studio.run(&format!("--moving {moving} --set speed_deg_per_s=10..200 --mixtures 1 --duration 8 --set busy=0.4 --noise none --no-turn --stems"));
        let mixture = &studio.mixtures("out")[0];
        let (times, rendered): (Vec<usize>, _) =
            ((0..80 * FRAME).step_by(taps / 600 * 2 - 1).collect(), mixture.part("foa_events"));
        let (mut signal, mut residual) = (0.0, 0.0);
        for (&time, expected) in times.iter().zip(direct_convolution(&studio, mixture, &times)) {
            signal += expected.iter().map(|value| value * value).sum::<f64>();
            residual += (0..4).map(|c| (f64::from(rendered[c][time]) - expected[c]).powi(2)).sum::<f64>();
        }
        println!("{taps} taps, moving {moving}: {:.0} dB", db(residual / signal));
        assert!(db(residual / signal) < -100.0);
    }
}

fn omni_energy(audio: &[Vec<f32>], format: &str) -> f64 {
    let capsule_mean = |n: usize| audio.iter().map(|channel| channel[n]).sum::<f32>() / 4.0;
    if format == "foa" {
        energy(&audio[0])
    } else {
        energy(&(0..audio[0].len()).map(capsule_mean).collect::<Vec<_>>())
    }
}

#[test]
fn snr_and_sir_hold_in_the_stems_which_sum_to_the_mixture() {
    let studio = Studio::new();
    studio.clips("others", &["hum", "alarm"]);
    let cases = [("foa", ""), ("mic", "--noise diffuse"), ("foa,mic", "--snr -30..-20 --sir=-15")];
    for (index, (formats, words)) in cases.into_iter().enumerate() {
        studio.run(&format!(
            "--rirs TAU --format {formats} --interferers others --stems --mixtures 4 --out {index} {words}"
        ));
        for (mixture, format) in studio
            .mixtures(&index.to_string())
            .iter()
            .flat_map(|it| formats.split(',').map(move |format| (it, format)))
        {
            let parts =
                ["events", "interferers", "noise"].map(|part| mixture.part(&format!("{format}_{part}")));
            let ratio_db =
                |part: usize| db(omni_energy(&parts[0], format) / omni_energy(&parts[part], format));
            assert!((ratio_db(2) - mixture.plan["noise"]["snr_db"].as_f64().unwrap()).abs() < 0.01);
            // Beside FOA, MIC has FOA's gains, and so only nearly its ratio.
            let tolerance_db = if formats.starts_with(format) { 0.01 } else { 1.0 };
            assert!(
                (ratio_db(1) - mixture.plan["interference"]["sir_db"].as_f64().unwrap()).abs() < tolerance_db
            );
            assert!(
                mixture.plan["interference"]["events"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|event| event["class_name"] == "hum")
            );
            assert_eq!(mixture.plan["noise"]["source"]["recording"].is_object(), !words.contains("diffuse"));

            for (c, channel) in mixture.audio(format).iter().enumerate() {
                assert_eq!(channel.len(), 60 * FRAME);
                let error = |n: usize| (channel[n] - parts.iter().map(|part| part[c][n]).sum::<f32>()).abs();
                assert!((0..channel.len()).all(|n| error(n) < 0.51 / 32768.0 && channel[n].abs() <= 0.5));
            }
        }
    }
}

#[test]
fn tau_snoise_is_paired_with_its_room_by_number() {
    let studio = Studio::new();
    studio.run("--rirs TAU/TAU-SRIR_DB --rooms tb103 --format mic --duration 2 --mixtures 1 --stems");
    let mixture = &studio.mixtures("out")[0];
    assert!(mixture.stem.starts_with("fold1_room9_mix00001"));
    let recorded = read_wav(
        format!(
            "{}/TAU-SNoise_DB/09_tb103_tietotalo_lecturehall/ambience_tetra_24k_edited.wav",
            tau_layout()
        )
        .as_ref(),
    );
    let start = count(&mixture.plan["noise"]["source"]["recording"]["start_frame"]) * FRAME;
    for (used, recorded) in mixture.part("mic_noise").iter().zip(&recorded) {
        let recorded = &recorded[start..][..used.len()];
        let gain = (energy(used) / energy(recorded)).sqrt() as f32;
        assert!(used.iter().zip(recorded).all(|(used, recorded)| (used - gain * recorded).abs() < 1e-6));
    }
}

#[test]
fn recorded_noise_keeps_to_its_format_and_split_and_passes_over_dropouts() {
    let studio = Studio::new();
    let mut recording: Vec<Vec<f32>> = (0..4).map(|channel| noise(channel, 100 * FRAME, 0.1)).collect();
    recording.iter_mut().for_each(|channel| channel[20 * FRAME..].fill(0.0));
    for name in ["foa/train/hall", "foa/test/street", "mic/train/hall"] {
        write_wav(&studio.path(&format!("noise/{name}.wav")), &recording, 24_000);
    }
    studio.refuses("--noise noise/mic", 1, &["no noise recordings named as foa"]);
    studio.run("--noise noise --duration 1 --snr 10 --stems");
    for mixture in studio.mixtures("out") {
        assert_eq!(mixture.plan["noise"]["source"]["recording"]["name"], "train/hall.wav");
        assert!(
            (db(energy(&mixture.part("foa_events")[0]) / energy(&mixture.part("foa_noise")[0])) - 10.0).abs()
                < 0.01
        );
    }
}

#[test]
fn an_event_has_one_level_whether_it_moves_or_not_and_in_either_format() {
    let studio = Studio::new();
    let event_energies = |dataset: &str, part: &str| {
        let mixture = &studio.mixtures(dataset)[0];
        let omni = &mixture.part(part)[0];
        let own = |event: &serde_json::Value| {
            energy(&omni[count(&event["onset_frame"]) * FRAME..][..count(&event["frames"]) * FRAME])
        };
        mixture.events().iter().map(own).collect::<Vec<_>>()
    };
    for (dataset, words) in
        [("static", "--moving 0"), ("moving", "--moving 1"), ("both", "--rirs TAU --format foa,mic")]
    {
        studio.run(&format!(
            "{words} --out {dataset} --polyphony 1 --duration 20 --mixtures 1 --noise none --stems"
        ));
    }
    let pairs = [
        (("static", "foa_events"), ("moving", "foa_events")),
        (("both", "foa_events"), ("both", "mic_events")),
    ];
    for ((dataset, part), (other_dataset, other_part)) in pairs {
        let (ours, theirs) = (event_energies(dataset, part), event_energies(other_dataset, other_part));
        assert!(
            ours.len() > 5 && ours.iter().zip(&theirs).all(|(a, b)| db(a / b).abs() < 0.7),
            "{ours:?} {theirs:?}"
        );
    }
}
