use std::io::Write;
use std::net::SocketAddr;
use std::time::Instant;

use clap::Args;
use serde_json::{Value, json};
use sexton_api::resource::Checked;
use sexton_cluster::Mirror;
use sexton_core::history::Kind;
use sexton_core::model::PodKey;
use sexton_core::time::Duration;
use sexton_web::dashboard::{self, Asked, Filter, Question};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};

use super::explain::{doubt_about, removals_of};
use super::gather::{Needs, SourceFlags};
use super::in_force::NO_POLICY;
use super::preview::Preview;
use super::scan::findings;
use crate::failure::Failure;
use crate::flags::{ClusterFlags, address};
use crate::output::board::Board;
use crate::output::explanation::ExplanationView;
use crate::output::history::GoneView;
use crate::output::messages;
use crate::output::scan::ScanView;
use crate::policy_files::PolicyFiles;
use crate::process::stop_signal;

/// Serve a read-only page of what goes next, what is held back and what has gone
#[derive(Args)]
#[command(after_help = "\
It reads with your own credentials, and has no login: whoever can reach it sees what you can.

Examples:
  sexton dashboard
  sexton dashboard -f tidy.yaml --snapshot pods.json")]
pub(crate) struct Dashboard {
    /// Where to serve it. Port 0 takes any that is free
    #[arg(long, default_value = "127.0.0.1:8787", value_name = "ADDR", value_parser = address)]
    listen: SocketAddr,
    /// Also answer to this host name, as behind a proxy
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// How often an open page plans again
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = interval)]
    refresh: Duration,
    #[command(flatten)]
    source: SourceFlags,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = text.parse::<Duration>().map_err(|error| error.to_string())?;
    (Duration::seconds(1)..=Duration::hours(24))
        .contains(&interval)
        .then_some(interval)
        .ok_or_else(|| "it must be from 1s to 1d".into())
}

/// Reads the cluster, and plans.
struct Reader<'a> {
    flags: &'a Dashboard,
    cluster: &'a ClusterFlags,
    files: Option<watch::Receiver<Vec<Checked>>>,
    faults: Option<watch::Receiver<Vec<String>>>,
    mirror: Mirror,
}

/// What was last read.
struct Reading {
    preview: Preview,
    board: Board,
    notes: Vec<String>,
    tried: Instant,
    /// Why it has not been read since.
    failure: Option<String>,
}

impl Dashboard {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let stop = stop_signal()?;
        tokio::select! {
            () = stop => Ok(()),
            result = Box::pin(self.serve(cluster)) => result,
        }
    }

    async fn serve(&self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let files = self.source.read_files(cluster)?;
        let faults = files.as_ref().map(|it| it.faults.subscribe());
        let files = files.map(PolicyFiles::follow);
        let mut reader = Reader { flags: self, cluster, files, faults, mirror: Mirror::default() };
        let reading = reader.read().await?;
        let listener = TcpListener::bind(self.listen).await;
        let listener = listener.map_err(|error| {
            Failure::running(format!(
                "cannot listen on {}: {error}; try another --listen",
                self.listen
            ))
        })?;
        if !self.listen.ip().is_loopback() {
            messages::warning(
                "the dashboard has no login: whoever can reach this address sees what your credentials do",
            );
        }
        writeln!(std::io::stdout(), "http://{}/", listener.local_addr()?)?;
        let (sender, questions) = mpsc::channel(16);
        tokio::select! {
            result = dashboard::serve(listener, self.allow_host.clone(), sender) => Ok(result?),
            () = reader.answer(reading, questions) => Ok(()),
        }
    }
}

impl Reader<'_> {
    async fn read(&mut self) -> Result<Reading, Failure> {
        let files = self.files.as_mut().map(|it| it.borrow_and_update().clone());
        let needs = Needs {
            records: true,
            leaders: true,
            mirror: Some(&self.mirror),
            scan: true,
            ..Needs::default()
        };
        let gather = async {
            let mut preview = self.flags.source.gather_with(files, self.cluster, needs).await?;
            let plans = preview.plan();
            preview.advise(&plans.1);
            Ok::<_, Failure>((preview, plans))
        };
        let (gathered, mut notes) = messages::collect(Box::pin(gather)).await;
        // The page shows the scan itself.
        notes.retain(|it| !it.contains(NO_POLICY));
        notes.extend(self.faults.iter().flat_map(|it| it.borrow().clone()));
        let (preview, plans) = gathered?;
        let Preview { snapshot, in_force, now, .. } = &preview;
        let scan = (!in_force.has_policies())
            .then(|| ScanView::new(snapshot, findings(snapshot, *now), *now));
        let board = Board::new(
            snapshot,
            &in_force.resources,
            (preview.inputs(), preview.node_inputs()),
            &plans,
            scan.as_ref(),
        );
        Ok(Reading { preview, board, notes, tried: Instant::now(), failure: None })
    }

    /// Nothing is planned while no page is open.
    async fn answer(&mut self, mut reading: Reading, mut questions: mpsc::Receiver<Asked>) {
        let Dashboard { source, refresh, .. } = self.flags;
        while let Some((question, reply)) = questions.recv().await {
            let may_differ = !source.objects.reads_a_snapshot()
                || self.files.as_ref().is_some_and(|it| it.has_changed().unwrap_or(false));
            let is_due = may_differ && reading.tried.elapsed() >= refresh.to_std() / 2;
            if is_due && matches!(question, Question::Board(Filter { is_poll: true, .. })) {
                match self.read().await {
                    Ok(fresh) => reading = fresh,
                    Err(failure) => {
                        (reading.tried, reading.failure) =
                            (Instant::now(), Some(failure.to_string()))
                    }
                }
            }
            // The page may have gone.
            let _ = reply.send(match question {
                Question::Board(filter) => Some(self.board(&reading, &filter)),
                Question::Object(dashboard::Object { kind, namespace, name, uid }) => {
                    let key = PodKey { namespace: namespace.into(), name: name.into() };
                    explain(
                        &reading.preview,
                        if kind == "Node" { Kind::Node } else { Kind::Pod },
                        &key,
                        &uid,
                    )
                }
            });
        }
    }

    fn board(&self, reading: &Reading, filter: &Filter) -> Value {
        let (mut board, Dashboard { source, refresh, .. }) =
            (reading.board.filtered(filter), self.flags);
        board["source"] = json!({
            "isSnapshot": source.objects.reads_a_snapshot(),
            "isLive": !(source.objects.reads_a_snapshot() || source.objects.fixed_time().is_some()),
            "hasFiles": self.files.is_some(),
            "namespace": reading.preview.snapshot.namespace,
            "refreshSeconds": refresh.seconds_rounded_up(),
            "notes": reading.notes,
            "failure": reading.failure,
        });
        board
    }
}

/// What `sexton explain -o json` prints, but of the very object with that UID, if one is given.
fn explain(preview: &Preview, kind: Kind, key: &PodKey, uid: &str) -> Option<Value> {
    let (inputs, snapshot) = (preview.inputs(), &preview.snapshot);
    let (at, unchecked) = (inputs.now, &snapshot.unchecked[..]);
    let is_it = |own: &str| uid.is_empty() || own == uid;
    let mut removals = removals_of(
        &snapshot.records,
        kind,
        (kind == Kind::Pod).then_some(&key.namespace),
        &key.name,
    );
    let living = match kind {
        Kind::Pod => inputs.cluster.pod(key).filter(|it| is_it(&it.uid)).map(|pod| {
            let explanation = &sexton_core::pod::plan::explain(inputs, pod);
            json!(
                ExplanationView {
                    explanation,
                    removals: &removals,
                    at,
                    unchecked,
                    doubt: doubt_about(snapshot, Some(pod))
                }
                .document()
            )
        }),
        Kind::Node => preview.node_inputs().and_then(|inputs| {
            let explanation = &sexton_core::node::explain(
                inputs,
                inputs.fleet.nodes.get(&key.name).filter(|it| is_it(&it.uid))?,
            );
            Some(json!(
                ExplanationView {
                    explanation,
                    removals: &removals,
                    at,
                    unchecked,
                    doubt: doubt_about(snapshot, None)
                }
                .document()
            ))
        }),
    };
    removals.retain(|it| is_it(&it.uid));
    living.or_else(|| GoneView::new(&removals, at).map(|it| it.document()))
}
