"""Registers the audit engine. It names its modules as strings, so that listing tasks imports none."""

from fashionsim.core.engines import Engine, files_ending, register

ENGINE = register(
    Engine(
        name="audit",
        family="fashionsim.audit.tasks",
        bundled=dict.fromkeys(
            ("product_listing_qa", "seo_collection_optimization", "full_store_audit"), "v0"
        ),
        numeric=False,
        claim=files_ending(".csv"),
        takes="a Shopify .csv export",
        observation="fashionsim.audit.models:AuditObservation",
        board="audit.js",
        commentator="fashionsim.audit.environment:AuditCommentator",
        action="fashionsim.audit.models:AuditAction",
        settings=("catalog", "apply", "allow", "ignore", "journal"),
    )
)
