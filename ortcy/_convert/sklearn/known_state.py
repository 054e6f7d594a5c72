"""The arguments and the fitted attributes that the importers know of, up to scikit-learn 1.10.

An estimator with any other is refused, for it may change the answers. To support a new release,
read what each new name does, and teach the importer before you add it here.
"""

# Classes, and the names that they may have.
_FAMILIES = [
    (
        "ARDRegression BayesianRidge",
        "X_offset_ X_scale_ alpha_ alpha_1 alpha_2 alpha_init coef_ compute_score copy_X "
        "fit_intercept intercept_ lambda_ lambda_1 lambda_2 lambda_init max_iter n_iter_ scores_ "
        "sigma_ threshold_lambda tol verbose",
    ),
    (
        "AdaBoostClassifier AdaBoostRegressor",
        "algorithm classes_ estimator estimator_ estimator_errors_ estimator_params "
        "estimator_weights_ estimators_ learning_rate loss n_classes_ n_estimators random_state",
    ),
    (
        "BaggingClassifier BaggingRegressor IsolationForest",
        "_average_path_length_per_tree _decision_path_lengths _max_features _max_samples "
        "_n_samples _sample_weight _seeds bootstrap bootstrap_features classes_ contamination "
        "estimator estimator_ estimator_params estimators_ estimators_features_ max_features "
        "max_samples max_samples_ n_classes_ n_estimators n_jobs offset_ oob_decision_function_ "
        "oob_prediction_ oob_score oob_score_ random_state verbose warm_start",
    ),
    (
        "BernoulliNB CategoricalNB ComplementNB MultinomialNB",
        "alpha binarize category_count_ class_count_ class_log_prior_ class_prior classes_ "
        "feature_all_ feature_count_ feature_log_prob_ fit_prior force_alpha min_categories "
        "n_categories_ norm",
    ),
    (
        "Binarizer",
        "copy threshold",
    ),
    (
        "CalibratedClassifierCV",
        "calibrated_classifiers_ classes_ cv ensemble estimator method n_jobs",
    ),
    (
        "ColumnTransformer FeatureUnion",
        "_columns _remainder _transformer_to_input_indices _transformers_feature_names_out "
        "force_int_remainder_cols n_jobs output_indices_ remainder sparse_output_ "
        "sparse_threshold transformer_list transformer_weights transformers transformers_ verbose "
        "verbose_feature_names_out",
    ),
    (
        "CountVectorizer HashingVectorizer TfidfVectorizer",
        "_stop_words_id _tfidf alternate_sign analyzer binary decode_error dtype encoding "
        "fixed_vocabulary_ input lowercase max_df max_features min_df n_features ngram_range norm "
        "preprocessor smooth_idf stop_words strip_accents sublinear_tf token_pattern tokenizer "
        "use_idf vocabulary vocabulary_",
    ),
    (
        "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor "
        "ExtraTreesClassifier ExtraTreesRegressor RandomForestClassifier RandomForestRegressor",
        "_categorical_counts _categorical_encoder _n_samples _n_samples_bootstrap _preprocessor "
        "_sample_weight bootstrap categorical_features ccp_alpha class_weight classes_ criterion "
        "estimator estimator_ estimator_params estimators_ is_categorical_ max_depth max_features "
        "max_features_ max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf "
        "min_samples_split min_weight_fraction_leaf monotonic_cst n_classes_ n_estimators n_jobs "
        "n_outputs_ oob_decision_function_ oob_prediction_ oob_score oob_score_ random_state "
        "splitter tree_ verbose warm_start",
    ),
    (
        "DummyRegressor",
        "constant constant_ n_outputs_ quantile strategy",
    ),
    (
        "ElasticNet ElasticNetCV Lasso LassoCV MultiTaskElasticNet MultiTaskElasticNetCV "
        "MultiTaskLasso MultiTaskLassoCV",
        "_alphas alpha alpha_ alphas alphas_ coef_ copy_X cv dual_gap_ eps eps_ fit_intercept "
        "intercept_ l1_ratio l1_ratio_ max_iter mse_path_ n_alphas n_iter_ n_jobs positive "
        "precompute random_state selection tol verbose warm_start",
    ),
    (
        "FixedThresholdClassifier",
        "estimator estimator_ pos_label response_method threshold",
    ),
    (
        "FrozenEstimator",
        "estimator",
    ),
    (
        "FunctionTransformer",
        "accept_sparse check_inverse feature_names_out func inv_kw_args inverse_func kw_args "
        "validate",
    ),
    (
        "GammaRegressor HuberRegressor PoissonRegressor TweedieRegressor",
        "_base_loss alpha coef_ epsilon fit_intercept intercept_ l1_ratio link max_iter n_iter_ "
        "outliers_ power scale_ solver solver_ tol verbose warm_start",
    ),
    (
        "GaussianNB",
        "class_count_ class_prior_ classes_ epsilon_ priors theta_ var_ var_smoothing",
    ),
    (
        "GaussianProcessClassifier",
        "base_estimator_ classes_ copy_X_train kernel log_marginal_likelihood_value_ "
        "max_iter_predict multi_class n_classes_ n_jobs n_restarts_optimizer optimizer "
        "random_state warm_start",
    ),
    (
        "GaussianProcessRegressor",
        "L_ X_train_ _rng _y_train_mean _y_train_std alpha alpha_ copy_X_train kernel kernel_ "
        "log_marginal_likelihood_value_ n_jobs n_restarts_optimizer n_targets normalize_y "
        "optimizer random_state y_train_",
    ),
    (
        "GenericUnivariateSelect SelectFdr SelectFpr SelectFwe SelectKBest SelectPercentile",
        "alpha k mode param percentile pvalues_ score_func scores_",
    ),
    (
        "GradientBoostingClassifier GradientBoostingRegressor",
        "_loss _rng alpha ccp_alpha classes_ criterion estimator estimator_ estimator_params "
        "estimators_ init init_ learning_rate loss max_depth max_features max_features_ "
        "max_leaf_nodes min_impurity_decrease min_samples_leaf min_samples_split "
        "min_weight_fraction_leaf n_classes_ n_estimators n_estimators_ n_iter_no_change "
        "n_trees_per_iteration_ oob_improvement_ oob_score_ oob_scores_ random_state subsample "
        "tol train_score_ validation_fraction verbose warm_start",
    ),
    (
        "GridSearchCV HalvingGridSearchCV HalvingRandomSearchCV RandomizedSearchCV",
        "_callback_fit_ctx _checked_cv_orig _n_samples_orig _skl_callbacks "
        "_skl_callbacks_to_teardown aggressive_elimination all_cv_results_ best_estimator_ "
        "best_index_ best_params_ best_score_ cv cv_results_ error_score estimator factor "
        "max_resources max_resources_ min_resources min_resources_ multimetric_ n_candidates "
        "n_candidates_ n_iter n_iterations_ n_jobs n_possible_iterations_ n_remaining_candidates_ "
        "n_required_iterations_ n_resources_ n_splits_ param_distributions param_grid "
        "pre_dispatch random_state refit refit_time_ resource return_train_score scorer_ scoring "
        "verbose",
    ),
    (
        "HistGradientBoostingClassifier HistGradientBoostingRegressor",
        "_baseline_prediction _bin_mapper _feature_subsample_rng _fitted_with_sw _in_fit "
        "_is_categorical_remapped _label_encoder _loss _n_features _predictors _preprocessor "
        "_random_seed _scorer _use_validation_data categorical_features class_weight classes_ "
        "do_early_stopping_ early_stopping interaction_cst is_categorical_ l2_regularization "
        "learning_rate loss max_bins max_depth max_features max_iter max_leaf_nodes "
        "min_samples_leaf monotonic_cst n_iter_no_change n_trees_per_iteration_ quantile "
        "random_state scoring tol train_score_ validation_fraction validation_score_ verbose "
        "warm_start",
    ),
    (
        "IncrementalPCA PCA TruncatedSVD",
        "_fit_svd_solver algorithm batch_size batch_size_ components_ copy explained_variance_ "
        "explained_variance_ratio_ iterated_power mean_ n_components n_components_ n_iter "
        "n_oversamples n_samples_ n_samples_seen_ noise_variance_ power_iteration_normalizer "
        "random_state singular_values_ svd_solver tol var_ whiten",
    ),
    (
        "KBinsDiscretizer",
        "_encoder bin_edges_ dtype encode n_bins n_bins_ quantile_method random_state strategy "
        "subsample",
    ),
    (
        "KMeans MiniBatchKMeans",
        "_algorithm _batch_size _counts _ewa_inertia _ewa_inertia_min _init_size _n_features_out "
        "_n_init _n_since_last_reassign _n_threads _no_improvement _random_state _tol algorithm "
        "batch_size cluster_centers_ compute_labels copy_x inertia_ init init_size labels_ "
        "max_iter max_no_improvement n_clusters n_init n_iter_ n_steps_ random_state "
        "reassignment_ratio tol verbose",
    ),
    (
        "KNeighborsClassifier KNeighborsRegressor LocalOutlierFactor RadiusNeighborsClassifier "
        "RadiusNeighborsRegressor",
        "_distances_fit_X_ _fit_X _fit_method _lrd _tree _y algorithm classes_ contamination "
        "effective_metric_ effective_metric_params_ leaf_size metric metric_params n_jobs "
        "n_neighbors n_neighbors_ n_samples_fit_ negative_outlier_factor_ novelty offset_ "
        "outlier_label outlier_label_ outputs_2d_ p radius weights",
    ),
    (
        "Lars LarsCV LassoLars LassoLarsCV LassoLarsIC",
        "active_ alpha alpha_ alphas_ coef_ coef_path_ copy_X criterion criterion_ cv cv_alphas_ "
        "eps fit_intercept fit_path intercept_ jitter max_iter max_n_alphas mse_path_ n_iter_ "
        "n_jobs n_nonzero_coefs noise_variance noise_variance_ positive precompute random_state "
        "verbose",
    ),
    (
        "LinearDiscriminantAnalysis",
        "_max_components _n_features_out classes_ coef_ covariance_ covariance_estimator "
        "explained_variance_ratio_ intercept_ means_ n_components priors priors_ scalings_ "
        "shrinkage solver store_covariance tol xbar_",
    ),
    (
        "LinearRegression",
        "coef_ copy_X fit_intercept intercept_ n_jobs positive rank_ singular_ tol",
    ),
    (
        "LinearSVC LogisticRegression LogisticRegressionCV",
        "C C_ Cs Cs_ _C_ _Cs_ _callback_fit_ctx _skl_callbacks _skl_callbacks_to_teardown alpha "
        "alpha_ alphas alphas_ class_weight classes_ coef_ coefs_paths_ cv dual fit_intercept "
        "intercept_ intercept_scaling l1_ratio l1_ratio_ l1_ratios l1_ratios_ loss max_iter "
        "multi_class n_iter_ n_jobs penalty random_state refit scores_ scoring solver solver_ tol "
        "use_legacy_attributes verbose warm_start",
    ),
    (
        "LinearSVR",
        "C coef_ dual epsilon fit_intercept intercept_ intercept_scaling loss max_iter n_iter_ "
        "random_state tol verbose",
    ),
    (
        "MLPClassifier MLPRegressor",
        "_best_coefs _best_intercepts _coef_indptr _intercept_indptr _label_binarizer "
        "_no_improvement_count _optimizer _random_state activation alpha batch_size best_loss_ "
        "best_validation_score_ beta_1 beta_2 classes_ coefs_ early_stopping epsilon "
        "hidden_layer_sizes intercepts_ learning_rate learning_rate_init loss loss_ loss_curve_ "
        "max_fun max_iter momentum n_iter_ n_iter_no_change n_layers_ n_outputs_ "
        "nesterovs_momentum out_activation_ power_t random_state shuffle solver t_ tol "
        "validation_fraction validation_scores_ verbose warm_start",
    ),
    (
        "MaxAbsScaler MinMaxScaler",
        "clip copy data_max_ data_min_ data_range_ feature_range max_abs_ min_ n_samples_seen_ "
        "scale_",
    ),
    (
        "MissingIndicator",
        "_n_features _precomputed error_on_new features features_ missing_values sparse",
    ),
    (
        "MultiOutputClassifier MultiOutputRegressor OneVsOneClassifier OneVsRestClassifier",
        "classes_ estimator estimators_ label_binarizer_ n_jobs pairwise_indices_ verbose",
    ),
    (
        "Normalizer",
        "copy norm",
    ),
    (
        "NuSVC NuSVR OneClassSVM SVC SVR",
        "C __Xfit _dual_coef_ _effective_probability _gamma _intercept_ _n_support _num_iter "
        "_probA _probB _sparse break_ties cache_size class_weight class_weight_ classes_ coef0 "
        "decision_function_shape degree dual_coef_ epsilon fit_status_ gamma intercept_ kernel "
        "max_iter n_iter_ nu offset_ probability random_state shape_fit_ shrinking support_ "
        "support_vectors_ tol verbose",
    ),
    (
        "OneHotEncoder OrdinalEncoder",
        "_default_to_infrequent_mappings _drop_idx_after_grouping _infrequent_enabled "
        "_infrequent_indices _missing_indices _n_features_outs categories categories_ drop "
        "drop_idx_ dtype encoded_missing_value feature_name_combiner handle_unknown "
        "max_categories min_frequency sparse_output unknown_value",
    ),
    (
        "OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV TheilSenRegressor",
        "breakdown_ coef_ copy copy_X cv fit_intercept intercept_ max_iter max_subpopulation "
        "n_iter_ n_jobs n_nonzero_coefs n_nonzero_coefs_ n_subpopulation_ n_subsamples precompute "
        "random_state tol verbose",
    ),
    (
        "PassiveAggressiveClassifier PassiveAggressiveRegressor Perceptron SGDClassifier "
        "SGDRegressor",
        "C _average_coef _average_intercept _expanded_class_weight _loss_function_ _standard_coef "
        "_standard_intercept alpha average class_weight coef_ early_stopping epsilon eta0 "
        "fit_intercept intercept_ l1_ratio learning_rate loss max_iter n_iter_ n_iter_no_change "
        "n_jobs offset_ penalty power_t random_state shuffle t_ tol validation_fraction verbose "
        "warm_start",
    ),
    (
        "Pipeline",
        "_callback_fit_ctx _skl_callbacks _skl_callbacks_to_teardown memory steps transform_input "
        "verbose",
    ),
    (
        "PolynomialFeatures",
        "_max_degree _min_degree _n_out_full degree include_bias interaction_only "
        "n_output_features_ order",
    ),
    (
        "PowerTransformer",
        "_scaler copy lambdas_ method standardize",
    ),
    (
        "QuantileRegressor Ridge RidgeClassifier",
        "_label_binarizer alpha class_weight classes_ coef_ copy_X fit_intercept intercept_ "
        "max_iter n_iter_ positive quantile random_state solver solver_ solver_options tol",
    ),
    (
        "QuantileTransformer",
        "copy ignore_implicit_zeros n_quantiles n_quantiles_ output_distribution quantiles_ "
        "random_state references_ subsample",
    ),
    (
        "RFE RFECV",
        "cv cv_results_ estimator estimator_ importance_getter min_features_to_select n_features_ "
        "n_features_to_select n_jobs ranking_ scoring step step_n_features_ step_ranking_ "
        "step_scores_ step_support_ support_ verbose",
    ),
    (
        "RidgeCV RidgeClassifierCV",
        "_label_binarizer alpha_ alpha_per_target alphas best_score_ class_weight classes_ coef_ "
        "cv cv_results_ fit_intercept gcv_mode intercept_ scoring store_cv_results",
    ),
    (
        "RobustScaler",
        "center_ copy quantile_range scale_ unit_variance with_centering with_scaling",
    ),
    (
        "SelectFromModel",
        "estimator estimator_ importance_getter max_features max_features_ norm_order prefit "
        "threshold",
    ),
    (
        "SequentialFeatureSelector",
        "cv direction estimator n_features_to_select n_features_to_select_ n_jobs scoring "
        "support_ tol",
    ),
    (
        "SimpleImputer",
        "_fill_dtype _fit_dtype add_indicator copy fill_value indicator_ keep_empty_features "
        "missing_values statistics_ strategy",
    ),
    (
        "SplineTransformer",
        "_unique_knot_mask bsplines_ degree extrapolation handle_missing include_bias knots "
        "n_features_out_ n_knots order sparse_output",
    ),
    (
        "StackingClassifier StackingRegressor",
        "_label_encoder _n_feature_outs classes_ cv estimators estimators_ final_estimator "
        "final_estimator_ n_jobs named_estimators_ passthrough stack_method stack_method_ verbose",
    ),
    (
        "StandardScaler",
        "_callback_fit_ctx _skl_callbacks _skl_callbacks_to_teardown copy mean_ n_samples_seen_ "
        "scale_ var_ with_mean with_std",
    ),
    (
        "TargetEncoder",
        "_default_to_infrequent_mappings _infrequent_enabled _infrequent_indices categories "
        "categories_ classes_ cv encodings_ random_state shuffle smooth target_mean_ target_type "
        "target_type_",
    ),
    (
        "TfidfTransformer",
        "idf_ norm smooth_idf sublinear_tf use_idf",
    ),
    (
        "TransformedTargetRegressor",
        "_training_dim check_inverse func inverse_func regressor regressor_ transformer "
        "transformer_",
    ),
    (
        "TunedThresholdClassifierCV",
        "_curve_scorer best_score_ best_threshold_ cv cv_results_ estimator estimator_ n_jobs "
        "random_state refit response_method scoring store_cv_results thresholds",
    ),
    (
        "VarianceThreshold",
        "threshold variances_",
    ),
    (
        "VotingClassifier VotingRegressor",
        "classes_ estimators estimators_ flatten_transform le_ n_jobs named_estimators_ verbose "
        "voting weights",
    ),
]
KNOWN_STATE = {name: state for classes, state in _FAMILIES for name in classes.split()}
