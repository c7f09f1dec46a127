//! Signed requests to AWS. Nothing here exists until a policy names that provider.

mod reading;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use http::Method;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, Limited};
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, RequestSigner, SharedConfig};
use reqsign_core::{Context, OsEnv, Signer};
use sexton_api::wire::aws::{AnswerError, Fault, Page, decode_page};
use sexton_core::node::Aws;
use sexton_core::text::Text;
use tokio::time::Instant;

use crate::ApiError;
use crate::client::connect::client_builder;
use crate::client::root_cause;

/// A call that is recorded can take effect for 20 seconds, and is sent within 10.
const DEADLINE: Duration = Duration::from_secs(10);
const MOST_BYTES: usize = 32 << 20;
const MOST_PAGES: usize = 1000;
const FIRST_REST: Duration = Duration::from_secs(4);
const LONGEST_REST: Duration = Duration::from_mins(2);

/// By the region that a policy names. Each keeps its credentials until they are about to expire.
static CLIENTS: Mutex<BTreeMap<Option<Text>, Arc<Client>>> = Mutex::new(BTreeMap::new());

#[derive(Debug, Clone, Copy)]
pub(crate) enum Service {
    AutoScaling,
    Ec2,
    Eks,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum AwsError {
    #[error("there are no credentials for AWS: {0}")]
    NoCredentials(String),
    /// The request has certainly not reached AWS.
    #[error("{0}")]
    Unsent(String),
    #[error("no answer from AWS: {0}")]
    NoAnswer(String),
    #[error("AWS answered {status} {}: {}", fault.code, fault.message)]
    Fault { status: u16, fault: Fault },
    #[error(transparent)]
    Unreadable(#[from] AnswerError),
}

impl AwsError {
    pub(crate) fn is_throttling(&self) -> bool {
        matches!(self, Self::Fault { status, fault } if *status == 429 || fault.code.starts_with("Throttl") || fault.code == "RequestLimitExceeded")
    }

    fn may_pass(&self) -> bool {
        self.is_throttling() || matches!(self, Self::Fault { status: 500.., .. })
    }
}

/// A preview that has no credentials goes on without the groups, as it does without a right.
impl From<AwsError> for ApiError {
    fn from(error: AwsError) -> Self {
        let message = error.to_string();
        match error {
            AwsError::NoCredentials(_) => Self::Status {
                code: 403,
                message,
                retry_after: None,
                is_gone: false,
                is_terminating: false,
            },
            _ => Self::Unusable(message),
        }
    }
}

pub(crate) struct Client {
    http: reqwest::Client,
    context: Context,
    signer: Signer<Credential>,
    region: String,
    /// For every service, in the place of AWS's own.
    endpoint: Option<String>,
    /// Until when it sends nothing, since it was throttled, and how long that rest is.
    rest: Mutex<Option<(Instant, Duration)>>,
    memory: Mutex<reading::Memory>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unsent(error: &dyn std::error::Error) -> AwsError {
    AwsError::Unsent(format!("cannot call AWS: {}", root_cause(error)))
}

impl Service {
    /// Its name in hosts and signatures, its name in variables, and the version of its API.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::AutoScaling => ("autoscaling", "AUTO_SCALING", "2011-01-01"),
            Self::Ec2 => ("ec2", "EC2", "2016-11-15"),
            Self::Eks => ("eks", "EKS", ""),
        }
    }
}

impl Client {
    pub(crate) async fn of(region: Option<&Text>) -> Result<Arc<Self>, AwsError> {
        if let Some(known) = lock(&CLIENTS).get(&region.cloned()) {
            return Ok(Arc::clone(known));
        }
        let client = Arc::new(Self::new(region).await?);
        Ok(Arc::clone(lock(&CLIENTS).entry(region.cloned()).or_insert(client)))
    }

    async fn new(region: Option<&Text>) -> Result<Self, AwsError> {
        let context = Context::new()
            .with_env(OsEnv)
            .with_file_read(reqsign_file_read_tokio::TokioFileRead)
            .with_command_execute(reqsign_command_execute_tokio::TokioCommandExecute)
            .with_crypto(reqsign_crypto_rustcrypto::RustCryptoProvider::new());
        let profile = SharedConfig::new().load(&context).await.map_err(|it| unsent(&it))?;
        let region =
            region.map(Text::as_str).or(profile.region()).filter(|it| Aws::is_a_region(it));
        let region = region.ok_or_else(|| {
            AwsError::Unsent("there is no region; set provider.aws.region".into())
        })?;
        let endpoint = profile.endpoint_url().map(String::from);
        let http = client_builder(endpoint.as_deref().unwrap_or_default(), None)
            .and_then(|it| it.timeout(DEADLINE).build())
            .map_err(|it| unsent(&it))?;
        let context =
            context.with_http_send(reqsign_http_send_reqwest::ReqwestHttpSend::new(http.clone()));
        // Where the pod has a role of its own, one failure must not leave it with its node's.
        let has_a_role = ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI"]
            .iter()
            .any(|it| context.env_var(it).is_some());
        let sources = DefaultCredentialProvider::builder();
        let sources = if has_a_role { sources.no_imds() } else { sources };
        let signer = Signer::new(context.clone(), sources.build(), RequestSigner::new("", region));
        Ok(Self {
            http,
            context,
            signer,
            region: region.into(),
            endpoint,
            rest: Mutex::default(),
            memory: Mutex::default(),
        })
    }

    fn url(&self, service: Service, path: &str) -> String {
        let (host, variable, _) = service.names();
        let chosen =
            self.context.env_var(&format!("AWS_ENDPOINT_URL_{variable}")).or(self.endpoint.clone());
        let country = if self.region.starts_with("cn-") { ".cn" } else { "" };
        let origin = chosen
            .unwrap_or_else(|| format!("https://{host}.{}.amazonaws.com{country}", self.region));
        format!("{}{path}", origin.trim_end_matches('/'))
    }

    /// Getting credentials can take a while, so this is apart from sending.
    async fn sign(
        &self,
        service: Service,
        method: Method,
        path: &str,
        body: String,
    ) -> Result<reqwest::Request, AwsError> {
        if let Some((until, _)) = lock(&self.rest).filter(|it| it.0 > Instant::now()) {
            let seconds = (until - Instant::now()).as_secs() + 1;
            return Err(AwsError::Unsent(format!(
                "AWS is throttling, and is left alone for {seconds}s more"
            )));
        }
        self.signer
            .credential_for(None)
            .await
            .map_err(|it| AwsError::NoCredentials(it.to_string()))?;
        let crypto = self.context.crypto_provider().map_err(|it| unsent(&it))?;
        let digest =
            reqsign_core::hash::hex_sha256(crypto, body.as_bytes()).map_err(|it| unsent(&it))?;
        let request = http::Request::builder()
            .method(method)
            .uri(self.url(service, path))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded; charset=utf-8")
            .header("x-amz-content-sha256", digest);
        let (mut head, body) = request.body(body).map_err(|it| unsent(&it))?.into_parts();
        let signer = self
            .signer
            .clone()
            .with_request_signer(RequestSigner::new(service.names().0, &self.region));
        signer.sign(&mut head, None).await.map_err(|it| unsent(&it))?;
        http::Request::from_parts(head, body).try_into().map_err(|it| unsent(&it))
    }

    pub(crate) async fn request(
        &self,
        service: Service,
        action: &str,
        parameters: &[(String, String)],
    ) -> Result<reqwest::Request, AwsError> {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", action), ("Version", service.names().2)])
            .extend_pairs(parameters)
            .finish();
        self.sign(service, Method::POST, "/", body).await
    }

    /// Once, whatever comes of it.
    pub(crate) async fn send(&self, request: reqwest::Request) -> Result<Bytes, AwsError> {
        let response = self.http.execute(request).await.map_err(|it| {
            if it.is_connect() { unsent(&it) } else { AwsError::NoAnswer(root_cause(&it)) }
        })?;
        let status = response.status();
        let body = Limited::new(reqwest::Body::from(response), MOST_BYTES).collect().await;
        let body = body.map_err(|it| AwsError::NoAnswer(root_cause(&*it)))?.to_bytes();
        if status.is_success() {
            Ok(body)
        } else {
            Err(AwsError::Fault { status: status.as_u16(), fault: Fault::read(&body) })
        }
    }

    /// Tries a read a few times. If it is still throttled, the whole client rests, for longer each time.
    async fn read<F: Future<Output = Result<reqwest::Request, AwsError>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Result<Bytes, AwsError> {
        let pace = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_max_times(2)
            .with_jitter();
        let answer = (|| async { self.send(request().await?).await })
            .retry(pace)
            .when(AwsError::may_pass)
            .await;
        let (mut rest, now) = (lock(&self.rest), Instant::now());
        if answer.as_ref().is_err_and(AwsError::is_throttling) && rest.is_none_or(|it| it.0 <= now)
        {
            let recent = rest.filter(|(until, _)| *until + LONGEST_REST > now);
            let length = recent.map_or(FIRST_REST, |it| (it.1 * 2).min(LONGEST_REST));
            *rest = Some((now + length, length));
        }
        answer
    }

    /// Follows every page, even after one that is short.
    async fn list<P: Page>(
        &self,
        service: Service,
        action: &str,
        parameters: Vec<(String, String)>,
    ) -> Result<Vec<P::Item>, AwsError> {
        let (mut all, mut asked) = (Vec::new(), parameters.clone());
        for _ in 0..MOST_PAGES {
            let (items, next) =
                decode_page::<P>(&self.read(|| self.request(service, action, &asked)).await?)?;
            all.extend(items);
            let Some(next) = next else { return Ok(all) };
            asked = [parameters.clone(), vec![pair("NextToken", &next)]].concat();
        }
        Err(AwsError::NoAnswer(format!("{action} has more than {MOST_PAGES} pages")))
    }
}

pub(crate) fn pair(name: &str, value: &impl ToString) -> (String, String) {
    (name.into(), value.to_string())
}
