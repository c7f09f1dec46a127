//! Downloads the makers' own releases and checks them against the published checksums.

use std::{
    env,
    fs::File,
    io::{self, Read, Write},
    path::Path,
    time::{Duration, Instant},
};

use flate2::read::GzDecoder;
use ring::digest::{Context, SHA256};
use ureq::{Agent, Proxy};

use super::{report, version};
use crate::{
    api::tls_builder,
    error::{Doing, Error},
};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Releases {
    agent: Agent,
    mirror: Option<String>,
    arch: &'static str,
}

impl Releases {
    pub(super) fn for_this_machine() -> Result<Self, Error> {
        let arch = match (env::consts::OS, env::consts::ARCH) {
            ("linux", "x86_64") => "amd64",
            ("linux", "aarch64") => "arm64",
            (os, arch) => {
                return Err(Error::Needs(format!(
                    "micromamba or KUBEBUILDER_ASSETS: it knows no releases for {os} on {arch}"
                )));
            }
        };
        Ok(Self::new(env::var("SEXTON_LAB_MIRROR").ok().as_deref(), Proxy::try_from_env(), arch))
    }

    fn new(mirror: Option<&str>, proxy: Option<Proxy>, arch: &'static str) -> Self {
        let agent = Agent::config_builder()
            .tls_config(tls_builder().build())
            .proxy(proxy)
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_per_read(Some(Duration::from_mins(1)))
            .build()
            .new_agent();
        Self { agent, mirror: mirror.map(|it| it.trim_end_matches('/').to_owned()), arch }
    }

    fn base(&self, project: &str, makers: &str) -> String {
        self.mirror.as_ref().map_or_else(|| makers.to_owned(), |it| format!("{it}/{project}"))
    }

    /// Puts the named program in `staging`.
    pub(super) fn fetch(&self, name: &str, kubernetes: &str, staging: &Path) -> Result<(), Error> {
        let (version, arch, target) = (version(name, kubernetes), self.arch, staging.join(name));
        let (release, file, sums) = match name {
            "etcd" => {
                let base = self.base("etcd", "https://github.com/etcd-io/etcd/releases/download");
                let file = format!("etcd-v{version}-linux-{arch}.tar.gz");
                (format!("{base}/v{version}"), file, "SHA256SUMS".to_owned())
            }
            "helm" => {
                let file = format!("helm-v{version}-linux-{arch}.tar.gz");
                let sums = format!("{file}.sha256sum");
                (self.base("helm", "https://get.helm.sh"), file, sums)
            }
            _ => {
                let base = self.base("kubernetes", "https://dl.k8s.io/release");
                let url = format!("{base}/v{version}/bin/linux/{arch}/{name}");
                let listed = self.text(&format!("{url}.sha256"))?;
                return self.save(&url, listed.split_whitespace().next(), &target);
            }
        };
        let sums = self.text(&format!("{release}/{sums}"))?;
        let line = sums.lines().find(|line| line.trim_end().ends_with(&file));
        let archive = staging.join(&file);
        let expected = line.and_then(|line| line.split_whitespace().next());
        self.save(&format!("{release}/{file}"), expected, &archive)?;
        extract(&archive, Path::new(name), &target).doing(format!("unpack {file}"))
    }

    fn text(&self, url: &str) -> Result<String, Error> {
        let response = self.agent.get(url).call();
        response
            .and_then(|response| response.into_body().read_to_string())
            .map_err(|error| Error::request(url, error))
    }

    fn save(&self, url: &str, expected: Option<&str>, target: &Path) -> Result<(), Error> {
        let expected = expected.ok_or_else(|| Error::Needs(format!("a checksum for {url}")))?;
        report(&format!("downloading {url}"));
        let body = self.agent.get(url).call().map_err(|e| Error::request(url, e))?.into_body();
        let total = body.content_length().map(|bytes| format!(" of {}", bytes >> 20));
        let total = total.unwrap_or_default();
        let mut reader = body.into_reader();
        let mut file = File::create(target).doing(format!("create {}", target.display()))?;
        let mut digest = Context::new(&SHA256);
        let mut buffer = vec![0; 1 << 16];
        let (mut received, mut reported) = (0, Instant::now());
        loop {
            let count = reader.read(&mut buffer).map_err(|error| Error::request(url, error))?;
            if count == 0 {
                break;
            }
            digest.update(&buffer[..count]);
            file.write_all(&buffer[..count]).doing("save the download")?;
            received += count;
            if reported.elapsed() >= PROGRESS_INTERVAL {
                report(&format!("  {}{total} MiB", received >> 20));
                reported = Instant::now();
            }
        }
        let actual = hex::encode(digest.finish());
        if actual.eq_ignore_ascii_case(expected) {
            Ok(())
        } else {
            Err(Error::Checksum { url: url.to_owned(), expected: expected.to_owned(), actual })
        }
    }
}

fn extract(archive: &Path, member: &Path, target: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(GzDecoder::new(File::open(archive)?)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(member) {
            return io::copy(&mut entry, &mut File::create(target)?).map(drop);
        }
    }
    Err(io::Error::new(io::ErrorKind::NotFound, format!("it has no {}", member.display())))
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        io::{BufRead, BufReader},
        net::TcpListener,
        thread,
    };

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    const PROGRAM: &[u8] = b"a program";

    fn sha256(bytes: &[u8]) -> String {
        hex::encode(ring::digest::digest(&SHA256, bytes))
    }

    /// Fetches `name` from a server that has `sums` and `file`, and withholds `cut` bytes of it.
    /// Returns the outcome and the paths that were asked for.
    fn fetch(
        name: &str,
        sums: &str,
        file: &[u8],
        cut: usize,
    ) -> (Result<Vec<u8>, Error>, Vec<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror = format!("http://{}", listener.local_addr().unwrap());
        let answers = [(sums.as_bytes().to_vec(), 0), (file.to_vec(), cut)];
        let (asked, paths) = std::sync::mpsc::channel();
        thread::spawn(move || {
            for (body, cut) in answers {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                asked.send(head[0].split(' ').nth(1).unwrap().to_owned()).unwrap();
                let length = body.len();
                write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n").unwrap();
                write!(stream, "content-length: {length}\r\n\r\n").unwrap();
                stream.write_all(&body[..length - cut]).unwrap();
            }
        });
        let staging = tempfile::tempdir().unwrap();
        let outcome =
            Releases::new(Some(&mirror), None, "amd64").fetch(name, "1.34.3", staging.path());
        (outcome.map(|()| fs::read(staging.path().join(name)).unwrap()), paths.try_iter().collect())
    }

    #[test]
    fn a_program_with_the_listed_checksum_is_kept() {
        let (outcome, paths) = fetch("kubectl", &sha256(PROGRAM), PROGRAM, 0);
        assert_eq!(outcome.unwrap(), PROGRAM);
        let path = "/kubernetes/v1.34.3/bin/linux/amd64/kubectl";
        assert_eq!(paths, [&format!("{path}.sha256"), path]);
    }

    #[test]
    fn another_checksum_is_refused() {
        let (outcome, _) = fetch("kubectl", &sha256(b"another"), PROGRAM, 0);
        assert!(matches!(outcome, Err(Error::Checksum { .. })), "{outcome:?}");
    }

    #[test]
    fn a_truncated_download_is_refused() {
        let (outcome, _) = fetch("kubectl", &sha256(PROGRAM), PROGRAM, 3);
        assert!(matches!(outcome, Err(Error::Request { .. })), "{outcome:?}");
    }

    #[test]
    fn a_program_is_taken_from_its_archive_only_if_that_is_listed() {
        for (name, release, file, list) in [
            ("etcd", "/etcd/v3.4.16", "etcd-v3.4.16-linux-amd64.tar.gz", "SHA256SUMS"),
            (
                "helm",
                "/helm",
                "helm-v4.2.0-linux-amd64.tar.gz",
                "helm-v4.2.0-linux-amd64.tar.gz.sha256sum",
            ),
        ] {
            let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
            for (name, contents) in
                [(format!("{name}ctl"), &b"its client"[..]), (name.into(), PROGRAM)]
            {
                let mut header = tar::Header::new_gnu();
                header.set_size(contents.len() as u64);
                archive.append_data(&mut header, format!("folder/{name}"), contents).unwrap();
            }
            let archive = archive.into_inner().unwrap().finish().unwrap();
            let other = format!("{}  {}\n", sha256(b"another"), file.replace("amd64", "arm64"));
            let sums = format!("{other}{}  {file}\n", sha256(&archive));

            let (outcome, paths) = fetch(name, &sums, &archive, 0);
            assert_eq!(outcome.unwrap(), PROGRAM);
            assert_eq!(paths, [list, file].map(|it| format!("{release}/{it}")));

            let (outcome, _) = fetch(name, &other, &archive, 0);
            assert!(matches!(outcome, Err(Error::Needs(_))), "{outcome:?}");
        }
    }
}
