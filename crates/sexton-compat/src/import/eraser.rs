//! Eraser's timed runs and its ImageList, each as an ImagePolicy.

use serde_json::{Value, json};
use sexton_api::input::SourceFile;
use sexton_api::resource::Kind;
use sexton_core::text::shorten;
use sexton_core::time::Duration;

use super::{Document, Importer, Role};
use crate::fields::{Fault, Fields};
use crate::import::image_list::{LIST_NAME, Setup, is_exclusion, rule_of};

const VERSIONS: [&str; 3] = ["eraser.sh/v1alpha1", "eraser.sh/v1alpha2", "eraser.sh/v1alpha3"];
const SEVERITIES: [&str; 4] = ["CRITICAL", "HIGH", "MEDIUM", "LOW"];

impl Importer<'_> {
    /// For what is true of all of Eraser's documents.
    fn note_once(&mut self, message: &str) {
        if self.imported.remarks.iter().all(|it| it.message != message) {
            self.note(message);
        }
    }

    fn setup(&mut self) -> Result<Setup, Fault> {
        let mut setup = Setup::read(self.all)?;
        for warning in setup.warnings.drain(..) {
            self.warn(warning);
        }
        if !self.all.iter().any(|it| is_exclusion(&it.value)) {
            self.note_once(
                "no exclusion ConfigMap was given. If Eraser has any, import them with this",
            );
        }
        self.note_once("an image that was imported or built on a node stays unless it is named, where Eraser removes it. `allow: [LocalImage]` lifts that");
        Ok(setup)
    }

    pub(super) fn image_list(&mut self) -> Result<(), Fault> {
        if self.current.name() != LIST_NAME {
            self.warn(format!(
                "the ImageList {} is left out: Eraser acts only on the one named {LIST_NAME}",
                shorten(self.current.name())
            ));
            return Ok(());
        }
        let Setup { mut spec, mut warnings, is_cri_o, .. } = self.setup()?;
        if self.having(|role| matches!(role, Role::Eraser | Role::EraserValues)).next().is_none() {
            self.note(
                "Eraser's configuration was not given. If it has a nodeFilter, import it with this",
            );
        }
        let rule = rule_of(&self.current.value, is_cri_o, &mut warnings)?;
        for warning in warnings {
            self.warn(warning);
        }
        let Some(rule) = rule else {
            self.warn("nothing comes of the ImageList: none of its entries can match");
            return Ok(());
        };
        spec["rules"] = json!([rule]);
        self.emit(Kind::ImagePolicy, "eraser-imagelist", spec)
    }

    pub(super) fn eraser_config(&mut self) -> Result<(), Fault> {
        let Setup { mut spec, mut config, is_of_the_chart, .. } = self.setup()?;
        config.take::<Value>("kind")?;
        let version =
            config.take::<String>("apiVersion")?.or(is_of_the_chart.then(|| VERSIONS[2].into()));
        let version = version.filter(|it| VERSIONS.contains(&it.as_str()));
        let version = version.ok_or_else(|| {
            config.fault("apiVersion", format!("it must be one of {}", VERSIONS.join(", ")))
        })?;
        let mut is_on = |part| {
            config
                .take(&format!("components.{part}.enabled"))
                .map(|it| it.unwrap_or(is_of_the_chart))
        };
        let (collects, scans) = (is_on("collector")?, is_on("scanner")?);
        let interval =
            config.duration("manager.scheduling.repeatInterval")?.unwrap_or(Duration::hours(24));
        let rule = if !collects {
            self.note("its collector is off, so it has no timed runs");
            None
        } else if scans {
            self.vulnerable(&mut config, &version)?
                .map(|it| json!({"name": "vulnerable", "vulnerable": it}))
        } else {
            Some(json!({"name": "unused", "unused": true}))
        };
        let mut rest =
            [config.part("manager")?.rest(2), config.part("components")?.rest(2), config.rest(1)]
                .concat();
        if is_of_the_chart {
            let mut values = Fields::new(self.current.value.clone(), "");
            values.take::<Value>("runtimeConfig")?;
            rest.extend(values.rest(1));
        }
        self.name_the_rest(
            &rest,
            "since Sexton's controller and workers have settings of their own",
        );
        let Some(rule) = rule else { return Ok(()) };
        spec["schedule"] =
            format!("@every {}", Duration::seconds(interval.seconds_rounded_up().max(1))).into();
        spec["rules"] = json!([rule]);
        self.emit(Kind::ImagePolicy, "eraser", spec)
    }

    /// `None` if Sexton's scan would condemn more.
    fn vulnerable(&mut self, config: &mut Fields, version: &str) -> Result<Option<Value>, Fault> {
        const PATH: &str = "components.scanner.config";
        let repository: String = config.or_default("components.scanner.image.repo")?;
        let tag: String = config.or_default("components.scanner.image.tag")?;
        // The last is what stands in Eraser's own source.
        if !["", "eraser-trivy-scanner", "SCANNER_REPO"]
            .contains(&repository.rsplit('/').next().unwrap_or_default())
        {
            self.warn(format!(
                "its timed runs are left out: it is not known what the scanner {} condemns",
                shorten(&repository)
            ));
            return Ok(None);
        }
        let source = SourceFile { name: PATH.into(), text: config.or_default(PATH)? };
        let mut documents = Document::all_in(&source).map_err(|it| it.to_string())?;
        let mut scanner = Fields::new(documents.pop().map(|it| it.value).unwrap_or_default(), PATH);
        let mut list = |key| scanner.or_default::<Vec<String>>(&format!("vulnerabilities.{key}"));
        let (types, checks, mut severities, mut statuses) = (
            list("types")?,
            list("securityChecks")?,
            list("severities")?,
            list("ignoredStatuses")?,
        );
        let lacks =
            |given: &[String], word| !given.is_empty() && !given.iter().any(|it| it == word);
        if lacks(&types, "os") || lacks(&types, "library") || lacks(&checks, "vuln") {
            self.warn("its timed runs are left out: Sexton cannot narrow a scan by vulnerabilities.types or securityChecks");
            return Ok(None);
        }
        // Each release's defaults condemn more than the last one's.
        let minor =
            tag.strip_prefix("v1.").and_then(|it| it.split('.').next()?.parse::<u32>().ok());
        let is_first = minor.map_or(version == VERSIONS[0], |it| it == 0);
        if severities.is_empty() {
            severities =
                SEVERITIES[..if is_first { 1 } else { 4 }].iter().map(|it| (*it).into()).collect();
        }
        let only_fixed = scanner.take::<bool>("vulnerabilities.ignoreUnfixed")?;
        if only_fixed.is_none() && minor.is_none() && statuses.is_empty() {
            self.warn("the scanner's release is not known, so unfixed findings are ignored, as they were before 1.4");
        }
        // Trivy disregards it beside statuses.
        let only_fixed = only_fixed.unwrap_or(minor < Some(4)) && statuses.is_empty();
        statuses.retain(|it| it != "not_affected");
        if scanner.take("deleteFailedImages")?.unwrap_or(true) {
            self.warn(
                "deleteFailedImages is not carried over: an image that cannot be scanned stays",
            );
        }
        let vulnerable = json!({
            "scanner": "Trivy",
            "severities": severities,
            "ignoreUnfixed": only_fixed.then_some(true),
            "ignoreStatuses": statuses,
            "endOfLife": scanner.take("deleteEOLImages")?.unwrap_or(!is_first),
            "timeout": scanner.duration("timeout.perImage")?.map(|it| it.to_string()),
        });
        self.name_the_rest(&scanner.rest(2), "since a WorkerConfig says how Trivy is run");
        Ok(Some(vulnerable))
    }
}
