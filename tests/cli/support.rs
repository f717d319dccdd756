//! Generated inputs, and readers for the output that share no code with the product.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rand::{RngExt, SeedableRng};
use serde_json::Value;

pub const FRAME: usize = 2400;

pub fn noise(seed: u64, len: usize, amplitude: f32) -> Vec<f32> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..len).map(|_| amplitude * random.random_range(-1.0..1.0)).collect()
}

pub fn unit_vector(azimuth_deg: f64, elevation_deg: f64) -> [f64; 3] {
    let (azimuth, elevation) = (azimuth_deg.to_radians(), elevation_deg.to_radians());
    [azimuth.cos() * elevation.cos(), azimuth.sin() * elevation.cos(), elevation.sin()]
}

pub fn energy(samples: &[f32]) -> f64 {
    samples.iter().map(|&sample| f64::from(sample).powi(2)).sum()
}

pub fn db(ratio: f64) -> f64 {
    10.0 * ratio.log10()
}

pub fn write_wav(path: &Path, channels: &[Vec<f32>], sample_rate: u32) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let spec = hound::WavSpec {
        channels: channels.len() as u16,
        sample_rate,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let mut writer = hound::WavWriter::create(path, spec).unwrap();
    (0..channels[0].len())
        .for_each(|n| channels.iter().for_each(|channel| writer.write_sample(channel[n]).unwrap()));
}

pub fn read_wav(path: &Path) -> Vec<Vec<f32>> {
    let mut reader = hound::WavReader::open(path).unwrap();
    let spec = reader.spec();
    assert_eq!(spec.sample_rate, 24_000);
    let samples: Vec<f32> = match spec.sample_format {
        hound::SampleFormat::Float => reader.samples().map(Result::unwrap).collect(),
        hound::SampleFormat::Int => {
            reader.samples::<i16>().map(|sample| f32::from(sample.unwrap()) / 32768.0).collect()
        }
    };
    let count = usize::from(spec.channels);
    (0..count).map(|channel| samples[channel..].iter().step_by(count).copied().collect()).collect()
}

/// A plane wave at sample 100 and a diffuse tail, as W, Y, Z, X.
pub fn response(azimuth_deg: f64, elevation_deg: f64, taps: usize, seed: u64) -> Vec<Vec<f32>> {
    let [x, y, z] = unit_vector(azimuth_deg, elevation_deg);
    let channel = |(index, direct): (u64, f64)| {
        let mut samples =
            noise(4 * seed + index, taps, if index == 0 { 0.5 } else { 0.29 } / (taps as f32).sqrt());
        samples[..200].fill(0.0);
        samples[100] = direct as f32;
        samples
    };
    (0..).zip([1.0, y, z, x]).map(channel).collect()
}

pub fn tau_layout() -> String {
    format!("{}/tests/data/tau-layout", env!("CARGO_MANIFEST_DIR"))
}

pub fn golden(rest: &str) -> String {
    format!("{}/tests/data/golden{rest}", env!("CARGO_MANIFEST_DIR"))
}

/// A path in the collection of other people's data.
pub fn test_data(name: &str) -> String {
    let root = std::env::var("SELDGEN_TEST_DATA").expect("SELDGEN_TEST_DATA is set");
    Path::new(env!("CARGO_MANIFEST_DIR")).join(root).join(name).to_str().unwrap().to_owned()
}

/// A working directory with a ring of responses in `ring`, and three classes of noise bursts in `clips`.
pub struct Studio(tempfile::TempDir);

impl Studio {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn new() -> Self {
        let studio = Self::empty();
        studio.ring("ring", 600);
        studio.clips("clips", &["alarm", "bark", "chime"]);
        studio
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// 36 responses, 10° apart, 10° up and 2 m away.
    pub fn ring(&self, name: &str, taps: usize) {
        let mut table = "file,azimuth_deg,elevation_deg,distance_m,trajectory\n".to_owned();
        for index in 0..36u32 {
            write_wav(
                &self.path(&format!("{name}/{index}.wav")),
                &response(f64::from(index) * 10.0, 10.0, taps, index.into()),
                24_000,
            );
            table += &format!("{index}.wav,{},10,2,circle\n", index * 10);
        }
        self.write(&format!("{name}/positions.csv"), table);
    }

    /// For each class, clips of 0.5, 1, 1.5 and 2 s.
    pub fn clips(&self, name: &str, classes: &[&str]) {
        for (class, seed) in classes.iter().zip((1000..).step_by(10)) {
            for take in 1..=4 {
                let burst = noise(seed + take as u64, 5 * FRAME * take, 0.1 * take as f32);
                write_wav(&self.path(&format!("{name}/{class}/{take}.wav")), &[burst], 24_000);
            }
        }
    }

    /// `seldgen` with these words. Unless they start with a command, it is `synth`, and the studio's inputs, `out`
    /// and 6 s fill in for what they leave out.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_seldgen"));
        command.current_dir(self.0.path()).arg("--json");
        if !words.starts_with(char::is_alphabetic) {
            command.arg("synth");
            let is_saved = words.contains("--plan") || words.contains("--recipe");
            for [flag, value] in
                [["--out", "out"], ["--rirs", "ring"], ["--clips", "clips"], ["--duration", "6"]]
            {
                if !words.contains(flag) && (flag == "--out" || !is_saved) {
                    command.args([flag, value]);
                }
            }
        }
        // The checkout's path may have spaces, so words name what lies there by a mark.
        let expand = |word: &str| {
            let tau = word.strip_prefix("TAU").map(|rest| tau_layout() + rest);
            tau.or(word.strip_prefix("GOLDEN").map(golden))
                .or(word.strip_prefix("DATA/").map(test_data))
                .unwrap_or(word.into())
        };
        command.args(words.split_whitespace().map(expand));
        command
    }

    /// The same, after some commands of the shell that set limits.
    #[cfg(unix)]
    pub fn limited(&self, limits: &str, words: &str) -> Command {
        let (inner, mut shell) = (self.command(words), Command::new("sh"));
        shell.args(["-c", &format!(r#"{limits}; exec "$@""#), "sh"]).arg(inner.get_program());
        shell.args(inner.get_args()).current_dir(self.0.path());
        shell
    }

    /// Runs to success, and returns the summary.
    pub fn run(&self, words: &str) -> Value {
        let output = self.command(words).output().unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Expects this exit code, all of `phrases` in the message, and no change to any file.
    pub fn refuses(&self, words: &str, code: i32, phrases: &[&str]) {
        let before = self.tree("");
        let output = self.command(words).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{words}: {message}");
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{words}: {message}");
        assert!(before == self.tree(""), "{words} changed files");
    }

    /// Every file below a folder, with its bytes.
    pub fn tree(&self, name: &str) -> BTreeMap<String, Vec<u8>> {
        let files = walkdir::WalkDir::new(self.path(name))
            .into_iter()
            .map(Result::unwrap)
            .filter(|entry| entry.file_type().is_file());
        let relative = |path: &Path| path.strip_prefix(self.path(name)).unwrap().to_str().unwrap().to_owned();
        files.map(|entry| (relative(entry.path()), fs::read(entry.path()).unwrap())).collect()
    }

    /// The mixtures of a dataset's last subset, by number. One without a plan has `null` for it.
    pub fn mixtures(&self, dataset: &str) -> Vec<Mixture> {
        let (root, sorted) = (self.path(dataset), |folder: PathBuf| {
            fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
                .collect::<std::collections::BTreeSet<_>>()
        });
        let labels = sorted(root.join("metadata_dev")).pop_last().unwrap();
        let subset = PathBuf::from(labels.file_name().unwrap());
        let mixture = |path: PathBuf| {
            let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let plan = fs::read(root.join("seldgen").join(&subset).join(format!("plans/{stem}.json")));
            let plan = plan.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
            Mixture { root: root.clone(), subset: subset.clone(), stem, plan }
        };
        let mut mixtures: Vec<Mixture> = sorted(labels).into_iter().map(mixture).collect();
        mixtures.sort_by_key(|mixture| mixture.plan["number"].as_u64());
        mixtures
    }
}

pub struct Mixture {
    root: PathBuf,
    subset: PathBuf,
    pub stem: String,
    pub plan: Value,
}

impl Mixture {
    pub fn file(&self, folder: &str, extension: &str) -> PathBuf {
        self.root.join(folder).join(&self.subset).join(format!("{}.{extension}", self.stem))
    }

    pub fn audio(&self, format: &str) -> Vec<Vec<f32>> {
        read_wav(&self.file(&format!("{format}_dev"), "wav"))
    }

    pub fn part(&self, name: &str) -> Vec<Vec<f32>> {
        read_wav(
            &self
                .root
                .join("seldgen")
                .join(&self.subset)
                .join("stems")
                .join(&self.stem)
                .join(format!("{name}.wav")),
        )
    }

    /// Rows of frame, class, source, azimuth, elevation and perhaps distance.
    pub fn labels(&self) -> Vec<Vec<i64>> {
        let text = fs::read_to_string(self.file("metadata_dev", "csv")).unwrap();
        text.lines().map(|row| row.split(',').map(|cell| cell.parse().unwrap()).collect()).collect()
    }

    pub fn events(&self) -> &[Value] {
        self.plan["events"].as_array().unwrap()
    }
}

pub fn count(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}
