//! A client whose credentials stay valid. kube renews an exec plugin's token if that has an expiry,
//! but takes its certificate only when a client is built, so the client is built again.

use std::sync::Arc;

use kube::client::AuthError;
use sexton_core::time::{Duration, Time};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::timeout;

use super::{ApiError, Clock, root_cause};
use crate::client::connect::client_for;

/// How long before their expiry credentials are renewed, at the most.
const AHEAD: Duration = Duration::minutes(1);
/// The least time between two renewals.
const PAUSE: Duration = Duration::seconds(1);
/// The same after one that failed, or that gave credentials which the server refuses too.
const PAUSE_AFTER_A_FAILURE: Duration = Duration::seconds(5);

#[derive(Clone)]
pub(super) struct Client {
    /// What to build it from again, if it has an exec plugin.
    pub(super) config: Option<Arc<kube::Config>>,
    clock: Clock,
    state: watch::Sender<State>,
}

struct State {
    client: kube::Client,
    /// When the plugin last ran.
    tried: Time,
    renew_at: Option<Time>,
    is_renewing: bool,
    /// The server no longer takes these credentials.
    is_refused: bool,
    failure: Option<String>,
}

fn expiry(client: &kube::Client) -> Option<Time> {
    client.valid_until().map(|it| Time::from_unix_micros(it.as_microsecond()))
}

/// kube's own words quote the plugin's standard output, which may hold a key.
fn cause(error: &kube::Error) -> String {
    match error {
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => {
            format!("{cmd} ended with {}", out.status)
        }
        other => root_cause(other),
    }
}

impl State {
    fn new(client: kube::Client, now: Time) -> Self {
        // Many plugins give the same certificate until it is nearly over, so each try halves the rest.
        let renew_at = expiry(&client).map(|expiry| {
            let half = Duration::from_nanos((expiry - now).nanos() / 2);
            (expiry - half.min(AHEAD)).max(now + PAUSE)
        });
        Self { client, tried: now, renew_at, is_renewing: false, is_refused: false, failure: None }
    }

    fn is_usable(&self, clock: &Clock) -> bool {
        !self.is_refused && expiry(&self.client).is_none_or(|expiry| clock.now() < expiry)
    }
}

impl Client {
    pub(super) fn new(client: kube::Client, clock: Clock) -> Self {
        Self { config: None, state: watch::Sender::new(State::new(client, clock.now())), clock }
    }

    /// The client for the next request. It waits for a renewal only if the old one is of no use.
    pub(super) async fn get(&self, wait: std::time::Duration) -> Result<kube::Client, ApiError> {
        let Some(config) = &self.config else { return Ok(self.state.borrow().client.clone()) };
        self.renew_if_due(config);
        let mut state = self.state.subscribe();
        let settled =
            timeout(wait, state.wait_for(|it| it.is_usable(&self.clock) || !it.is_renewing)).await;
        let why = match &settled {
            Ok(Ok(state)) => match state.failure.as_ref().filter(|_| !state.is_usable(&self.clock))
            {
                Some(failure) => failure,
                None => return Ok(state.client.clone()),
            },
            _ => "it has not finished",
        };
        Err(ApiError::Unusable(format!("the exec plugin has not renewed the credentials: {why}")))
    }

    /// Credentials can be revoked, or run out with no expiry stated. kube also takes a plugin that
    /// fails as it is asked for the certificate for one that has none.
    pub(super) fn hear(&self, error: &ApiError) {
        let is_anonymous =
            || error.code() == Some(403) && error.to_string().contains("\"system:anonymous\"");
        if self.config.is_some() && (error.code() == Some(401) || is_anonymous()) {
            self.state.send_modify(|state| {
                let soon = state.tried + PAUSE_AFTER_A_FAILURE;
                state.renew_at = Some(state.renew_at.map_or(soon, |it| it.min(soon)));
                state.is_refused = true;
            });
        }
    }

    fn renew_if_due(&self, config: &Arc<kube::Config>) {
        let begins = self.state.send_if_modified(|state| {
            let begins =
                !state.is_renewing && state.renew_at.is_some_and(|it| it <= self.clock.now());
            state.is_renewing |= begins;
            begins
        });
        if !begins {
            return;
        }
        let (this, config, runtime) = (self.clone(), Arc::clone(config), Handle::current());
        // Not one of the runtime's threads, which it would wait for as it stops: a plugin can hang.
        let thread = std::thread::Builder::new().spawn(move || {
            let _entered = runtime.enter();
            this.settle(client_for((*config).clone()).map_err(|error| cause(&error)));
        });
        if let Err(error) = thread {
            self.settle(Err(error.to_string()));
        }
    }

    fn settle(&self, renewal: Result<kube::Client, String>) {
        self.state.send_modify(|state| match renewal {
            Ok(client) => *state = State::new(client, self.clock.now()),
            Err(error) => {
                tracing::warn!(error, "the exec plugin has not renewed the credentials");
                state.tried = self.clock.now();
                state.renew_at = Some(state.tried + PAUSE_AFTER_A_FAILURE);
                (state.is_renewing, state.failure) = (false, Some(error));
            }
        });
    }
}
