//! Telling a budget that was lifted from one that went with its CRD.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use sexton_api::API_VERSION;
use sexton_api::resource::Kind;
use sexton_api::wire::Lean;
use sexton_core::text::Text;

use crate::client::METADATA;
use crate::{Api, ApiError};

/// The name of the CRD of budgets. A snapshot lists it as unchecked while that is missing.
pub const BUDGET_CRD: &str = "budgets.sexton.dev";

/// Discovery follows a CRD's deletion a moment after the deletion of its objects may have begun.
const DISCOVERY_LAG: Duration = Duration::from_secs(2);

fn missing() -> ApiError {
    ApiError::Unusable(format!(
        "the CRD {BUDGET_CRD} is missing or being deleted: apply `sexton manifests`, and then the budgets"
    ))
}

/// Whether this is why the budgets cannot be read.
pub(crate) fn lacks_the_crd(error: &ApiError) -> bool {
    *error == missing()
}

#[derive(Default)]
pub(super) struct Definition {
    uid: Option<Text>,
}

/// The resources that Sexton's API group serves. Anyone may read that.
async fn served(api: &Api) -> Result<Vec<APIResource>, ApiError> {
    match api.get::<APIResourceList>(&format!("/apis/{API_VERSION}")).await {
        Err(error) if error.is_denied_or_absent() => Ok(Vec::new()),
        group => Ok(group?.resources),
    }
}

/// Whether budgets can be created, which ends as their CRD's deletion begins. `None` if they are not served.
async fn are_open(api: &Api) -> Result<Option<bool>, ApiError> {
    let budgets = served(api).await?.into_iter().find(|it| it.name == Kind::Budget.plural());
    Ok(budgets.map(|it| it.verbs.contains(&"create".into())))
}

impl Definition {
    /// Passes on what came of a list of budgets, unless their CRD has taken some with it.
    pub(super) async fn vouch<T>(
        &mut self,
        api: &Api,
        listed: Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let is_missing = match &listed {
            // With none of Sexton's CRDs there are only files. With the others, this one has gone.
            Err(error) if error.code() == Some(404) => {
                let is_own =
                    |it: &APIResource| Kind::ALL.iter().any(|kind| it.name == kind.plural());
                served(api).await?.iter().any(is_own)
            }
            Err(_) => false,
            Ok(_) => match self.stands(api).await? {
                Some(stands) => !stands,
                None => are_open(api).await? == Some(false),
            },
        };
        if is_missing { Err(missing()) } else { listed }
    }

    /// Fails if a budget that has just been deleted went with its CRD.
    pub(super) async fn vouch_for_a_deletion(&mut self, api: &Api) -> Result<(), ApiError> {
        let stands = if let Some(stands) = self.stands(api).await? {
            stands
        } else {
            tokio::time::sleep(DISCOVERY_LAG).await;
            are_open(api).await? == Some(true)
        };
        if stands { Ok(()) } else { Err(missing()) }
    }

    /// Whether it is the same as before, and is not being deleted. `None` with no right to read it.
    async fn stands(&mut self, api: &Api) -> Result<Option<bool>, ApiError> {
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{BUDGET_CRD}");
        match api.get_as::<Lean>(&path, METADATA).await {
            Ok(crd) => {
                let earlier = self.uid.replace(crd.metadata.uid);
                let is_the_same = earlier.is_none() || earlier == self.uid;
                Ok(Some(is_the_same && crd.metadata.deletion_timestamp.is_none()))
            }
            Err(error) if error.is_gone() => Ok(Some(false)),
            Err(error) if error.is_denied_or_absent() => Ok(None),
            Err(error) => Err(error),
        }
    }
}
