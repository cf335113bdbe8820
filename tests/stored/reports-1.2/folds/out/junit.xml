<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="Evaluation report" timestamp="2026-12-31T06:36:46" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="new.p" name="roc_auc minus reference ≥ -0.2 [new]">
    </testcase>
  </testsuite>
</testsuites>
