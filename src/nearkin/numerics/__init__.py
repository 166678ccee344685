"""The compiled arithmetic of models: inference of trees and networks, gradients, projections.

Kernels trust their indices, so the record or function beside each one checks them first. No sum is
reordered in a prediction, so a row's result has the same bits in any batch.
"""
