"""Loads the catalogue."""

from collections.abc import Iterable
from pathlib import Path

from latticework.runtimes import detectors
from latticework.spec import anomalies
from latticework.spec.anomaly import Anomaly, Detector
from latticework.spec.catalogue import Catalogue
from latticework.spec.discovery import declared
from latticework.spec.levels import CHAIN


def load(files: Iterable[str | Path] = ()) -> Catalogue:
    return Catalogue(
        {each.name: each for each in declared(anomalies, Anomaly)},
        {each.anomaly: each for each in declared(detectors, Detector)},
        {each.name: each for each in CHAIN},
    )
