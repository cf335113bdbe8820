<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="Evaluation report" timestamp="2026-12-31T06:36:42" tests="5" failures="0" errors="0" skipped="0">
    <testcase classname="test.p" name="roc_auc ≥ 0.6 [p]">
    </testcase>
    <testcase classname="test.q" name="roc_auc ≥ 0.6 [q]">
    </testcase>
    <testcase classname="test.q" name="roc_auc minus baseline ≥ -0.2 [q]">
    </testcase>
    <testcase classname="test.p" name="recall difference across g ≤ 0.5 [p · at 0.5]">
    </testcase>
    <testcase classname="test.q" name="recall difference across g ≤ 0.5 [q · at 0.5]">
    </testcase>
  </testsuite>
</testsuites>
