# Data quality and scores.


rule describe_clips:
    """A row a clip, with what it holds and what is wrong with it."""
    input:
        unpack(bridge.inputs(feature_jobs.qc)),
    output:
        report(paths.QC, category="Data"),
    log:
        "logs/describe_clips.log",
    priority: 45
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule check_clips:
    """Stop if too many clips are broken."""
    input:
        unpack(bridge.inputs(feature_jobs.check_qc)),
    output:
        touch(paths.QC_PASSED),
    log:
        "logs/check_clips.log",
    priority: 40
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule score:
    """Compare the predictions with the labels."""
    input:
        unpack(bridge.inputs(model_jobs.score)),
    output:
        **{name: report(path, category="Scores") for name, path in paths.SCORES.items()},
    log:
        "logs/score.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule compare_with_papers:
    """Train every row of both papers, and set the published figure beside ours."""
    input:
        unpack(bridge.inputs(model_jobs.compare_with_papers)),
    output:
        report(paths.ABLATIONS, category="Scores"),
    log:
        "logs/compare_with_papers.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule write_report:
    """One page of scores, curves, leakage, data quality and time."""
    input:
        unpack(bridge.inputs(model_jobs.write_report, bridge.in_play(paths.ABLATIONS))),
    output:
        report(paths.REPORT, category="Report"),
    log:
        "logs/write_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m impressions.job {input.plan} 2> {log}"
